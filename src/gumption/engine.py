"""The public face: both models and a graph, each loaded when it is first needed."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from gumption.data.text import require_choices, require_text
from gumption.errors import InputError, StorageError
from gumption.results import Answer, Check, Explanation, Failure
from gumption.storage import ASSETS, PathLike, as_paths, read_manifest

if TYPE_CHECKING:
    from gumption.answerer.checking import Pending
    from gumption.answerer.model import Answerer
    from gumption.answerer.queries import Query
    from gumption.backbone.recipe import Precision
    from gumption.explainer.model import Explainer
    from gumption.graph.store import Graph

Asked = str | tuple[str, Sequence[str]] | Mapping[str, Any]
P = TypeVar("P")
R = TypeVar("R")
_WINDOW = 2048  # inputs sorted into batches together


class Gumption:
    """Checks, explains and answers.

    `model` is a trained model's folder, or one of each kind; each replaces the shipped one.
    One text in gives one result or raises. Many give a list, with a `Failure` for each bad one.
    """

    def __init__(
        self,
        graph: PathLike | None = None,
        model: PathLike | Iterable[PathLike] = (),
        device: str = "cpu",
        precision: "Precision" = "auto",
        *,
        facts: PathLike | Iterable[PathLike] = (),
        block: PathLike | Iterable[PathLike] = (),
    ) -> None:
        self._graph, self._device, self._precision = graph, device, precision
        self._facts, self._block = as_paths(facts), as_paths(block)
        given: dict[str, Path] = {}
        for folder in as_paths(model):
            kind = read_manifest(folder, "model")["kind"]
            if kind not in ("explainer", "answerer"):
                raise StorageError(f"{folder} holds a {kind}, not a model")
            if kind in given:
                raise InputError(f"{given[kind]} and {folder} are both {kind}s; give one")
            given[kind] = folder
        self.model_folders = {
            "explainer": ASSETS / "explainer",
            "answerer": ASSETS / "answerer",
        } | given

    @cached_property
    def graph(self) -> "Graph":
        from gumption.graph.catalog import open_graph

        return open_graph(self._graph, self._facts, self._block)

    @cached_property
    def explainer(self) -> "Explainer":
        from gumption.explainer.model import Explainer

        return Explainer.load(self.model_folders["explainer"], self._device, self._precision)

    @cached_property
    def answerer(self) -> "Answerer":
        from gumption.answerer.model import Answerer

        return Answerer.load(self.model_folders["answerer"], self._device, self._precision)

    @overload
    def check(self, statements: str, *, threshold: float | None = None) -> Check: ...  # type: ignore[overload-overlap]
    @overload
    def check(
        self, statements: Iterable[str], *, threshold: float | None = None
    ) -> list[Check | Failure]: ...
    def check(self, statements: str | Iterable[str], *, threshold: float | None = None) -> Any:
        """Whether text makes sense. It is nonsense below `threshold`, or the model's own."""
        _require_probability(threshold)
        return _run(statements, self._split, lambda ids, texts: self._check(ids, texts, threshold))

    @overload
    def explain(  # type: ignore[overload-overlap]
        self, statements: str, *, force: bool = False, threshold: float | None = None
    ) -> Explanation: ...
    @overload
    def explain(
        self, statements: Iterable[str], *, force: bool = False, threshold: float | None = None
    ) -> list[Explanation | Failure]: ...
    def explain(
        self,
        statements: str | Iterable[str],
        *,
        force: bool = False,
        threshold: float | None = None,
    ) -> Any:
        """Check text and, if it is nonsense or `force` is set, explain its worst sentence."""
        _require_probability(threshold)
        graph = self.graph

        def prepare(statement: object) -> tuple[str, list["Pending"]]:
            text, sentences = self._split(statement)
            for sentence in sentences:
                self.explainer.tokens(sentence.text)
            return text, sentences

        def process(ids: list[str], texts: list[tuple[str, list["Pending"]]]) -> list[Explanation]:
            checks = self._check(ids, texts, threshold)
            wanted = [check for check in checks if force or check.verdict == "nonsense"]
            sentences = [check.worst_sentence or check.statement for check in wanted]
            reasons = zip(wanted, self.explainer.explain(sentences, graph), strict=True)
            found = {check.id: vars(reasoning) for check, reasoning in reasons}
            silent = {"explanation": None, "source_concepts": (), "bridge_concepts": ()}
            return [
                Explanation(**vars(c), graph=graph.name, **found.get(c.id, silent)) for c in checks
            ]

        return _run(statements, prepare, process)

    @overload
    def answer(self, questions: str, choices: Sequence[str] = ()) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def answer(
        self, questions: Iterable[Asked], choices: Sequence[str] = ()
    ) -> list[Answer | Failure]: ...
    def answer(self, questions: str | Iterable[Asked], choices: Sequence[str] = ()) -> Any:
        """Pick one of `choices`, or with none say "yes" or "no".

        Each of many questions may bring its own choices, as `(question, choices)` or as a mapping
        with those two keys.
        """
        return _run(questions, lambda asked: self._ask(asked, choices), self._answer)

    def _split(self, statement: object) -> tuple[str, list["Pending"]]:
        text = require_text(statement, "the statement")
        from gumption.answerer.checking import prepare

        return text, prepare(self.answerer, text)

    def _check(
        self, ids: list[str], texts: list[tuple[str, list["Pending"]]], threshold: float | None
    ) -> list[Check]:
        from gumption.answerer.checking import judge, worst

        judged = judge(self.answerer, [sentences for _, sentences in texts], threshold)
        checks = []
        for name, (text, _), sentences in zip(ids, texts, judged, strict=True):
            lowest, several = worst(sentences), len(sentences) > 1
            checks.append(
                Check(
                    name, text, lowest.plausibility, lowest.verdict,
                    sentences=tuple(sentences) if several else (),
                    worst_sentence=lowest.statement if several else None,
                )
            )  # fmt: skip
        return checks

    def _ask(self, asked: object, choices: Any) -> tuple[str, list[str], "Query"]:
        if isinstance(asked, Mapping):
            choices = asked.get("choices", choices)
            asked = asked.get("question")
        elif isinstance(asked, tuple | list) and len(asked) == 2:
            asked, choices = asked
        question, listed = require_text(asked, "the question"), require_choices(choices)
        query = self.answerer.queries.question(question, listed)
        if query.form not in self.answerer.learned["forms"]:
            form = "multiple-choice" if query.form == "choice" else "yes/no"
            raise InputError(f"this answerer was trained on no {form} questions")
        if any(map(self.answerer.backbone.tokenizer.loses, [question, *listed])):
            raise InputError("the question or a choice has characters that the model cannot read")
        return question, listed or list(query.choices), query

    def _answer(self, ids: list[str], asked: list[tuple[str, list[str], "Query"]]) -> list[Answer]:
        from gumption.answerer.answering import reply

        replies = reply(self.answerer, [query for _, _, query in asked])
        return [
            Answer(
                name, question, found.answer,
                {choice: math.exp(found.log_probabilities[choice]) for choice in choices},
                found.skills, found.focus(),
            )
            for name, (question, choices, _), found in zip(ids, asked, replies, strict=True)
        ]  # fmt: skip


def _require_probability(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be from 0 to 1, not {threshold}")


def _run(
    inputs: object,
    prepare: Callable[[object], P],
    process: Callable[[list[str], list[P]], Sequence[R]],
) -> R | list[R | Failure]:
    """`prepare` checks one input, and `process` takes the ids and results of many."""
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        return process(["1"], [prepare(inputs)])[0]
    results: list[R | Failure] = []
    numbered = enumerate(inputs, 1)
    while window := list(islice(numbered, _WINDOW)):
        ready: dict[str, P] = {}
        done: dict[str, R | Failure] = {}
        for number, item in window:
            try:
                ready[str(number)] = prepare(item)
            except InputError as error:
                done[str(number)] = Failure(str(number), f"row {number}: {error}")
        if ready:
            done.update(zip(ready, process(list(ready), list(ready.values())), strict=True))
        results += [done[str(number)] for number, _ in window]
    return results
