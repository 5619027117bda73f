"""An engine without models, and the command line on top of it, for tests of files and jobs."""

import os
import signal
import zlib
from pathlib import Path
from types import SimpleNamespace

from gumption import engine
from gumption.data.text import require_choices, require_text
from gumption.results import Answer, BridgeConcept, Check, Edge, Explanation, Focus
from gumption.results import Path as GraphPath
from gumption.storage import ASSETS

BRIDGE = BridgeConcept("cold", 0.5, (GraphPath(0.5, (Edge("ice", "HasProperty", "cold", 0.5),)),))


def plausibility(text):
    """Different for different texts, and low if anything is hot."""
    return (0 if "hot" in text else 0.75) + zlib.crc32(text.encode()) / 2**34


class Engine:
    """With FAKE_STOP="NAME FILE", it sends itself that signal once, on reaching "Row 100."."""

    _device = "cpu"

    def __init__(self, graph=None, model=(), device="cpu", facts=(), block=()):
        self.model_folders = dict.fromkeys(("answerer", "explainer"), ASSETS / "answerer")
        if model:
            self.model_folders["answerer"] = Path(model[0])
        self.graph = SimpleNamespace(checksum=str([graph, facts, block]))

    def check(self, statements, threshold=None):
        return self._each(statements, self._check)

    def explain(self, statements, force=False, threshold=None):
        def explain(name, text):
            check = self._check(name, text)
            why = ("=Ice is cold.", "toy", ("ice",), (BRIDGE,))
            wanted = force or check.verdict == "nonsense"
            return Explanation(
                *list(vars(check).values())[:4], *(why if wanted else (None, "toy", (), ()))
            )

        return self._each(statements, explain)

    def answer(self, questions):
        def answer(name, asked):
            question, choices = asked
            shares = dict.fromkeys(choices, 1 / len(choices))
            return Answer(name, question, choices[0], shares, {"time": 1.0}, (Focus("it", 1.0),))

        def prepare(asked):
            return require_text(asked[0], "the question"), require_choices(asked[1]) or [
                "yes",
                "no",
            ]

        return self._each(questions, answer, prepare)

    def _each(self, inputs, one, prepare=lambda text: require_text(text, "the statement")):
        return engine._run(inputs, prepare, lambda names, own: list(map(one, names, own)))

    def _check(self, name, text):
        how, _, mark = os.environ.get("FAKE_STOP", "").partition(" ")
        if text == "Row 100." and how and not Path(mark).exists():
            Path(mark).write_text(str(os.getpid()))
            os.kill(os.getpid(), getattr(signal, how))
        share = plausibility(text)
        return Check(name, text, share, "nonsense" if share < 0.5 else "sensible")


if __name__ == "__main__":
    import fakes  # under the name that other processes know it by

    from gumption.cli import app, ask

    signal.signal(signal.SIGINT, signal.default_int_handler)
    ask.Gumption = fakes.Engine
    app.main()
