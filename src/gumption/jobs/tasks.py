"""What a job does to each batch of rows, wherever it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, cast

from gumption.data.inputs import Item
from gumption.engine import Gumption
from gumption.errors import InputError
from gumption.results import Answer, Check, Explanation, Failure, Result, Sentence
from gumption.storage import read_manifest

Kind = Literal["check", "explain", "answer"]
_RESULTS: dict[str, type[Result]] = {"check": Check, "explain": Explanation, "answer": Answer}


@dataclass(frozen=True)
class Task:
    """One of the three jobs, with its options. `choices` serve rows that have none of their own."""

    kind: Kind
    force: bool = False
    threshold: float | None = None
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in _RESULTS:
            raise InputError(f"the task must be check, explain or answer, not '{self.kind}'")

    @property
    def reads(self) -> str:
        return "question" if self.kind == "answer" else "statement"

    def run(self, engine: Gumption, items: Sequence[Item]) -> list[Result]:
        """A result for each item, under its id."""
        asked = self.asked(items)
        found: Sequence[Result]
        if self.kind == "check":
            found = engine.check(asked, threshold=self.threshold)
        elif self.kind == "explain":
            found = engine.explain(asked, force=self.force, threshold=self.threshold)
        else:
            found = engine.answer(asked)
        return self.matched(items, found)

    def asked(self, items: Sequence[Item]) -> list[Any]:
        """What the engine is given."""
        if self.kind == "answer":
            return [(text, item.choices or self.choices) for item in items for text in item.texts]
        return [text for item in items for text in item.texts]

    def matched(self, items: Sequence[Item], found: Sequence[Result]) -> list[Result]:
        """From the engine's results for `asked(items)` to one for each item."""
        remaining = iter(found)
        return [_result(item, remaining) for item in items]

    def restore(self, saved: dict[str, Any]) -> Result:
        """The reverse of `Result.to_dict`."""
        kind = Failure if "error" in saved else _RESULTS[self.kind]
        return cast("Result", _adapter(kind).validate_python(saved))

    def depends_on(self, engine: Gumption) -> dict[str, Any]:
        """The models and graph that decide the results."""
        kinds = ["answerer", "explainer"] if self.kind == "explain" else ["answerer"]
        models = [read_manifest(engine.model_folders[kind], "model") for kind in kinds]
        return {"model": models, "graph": engine.graph.checksum if self.kind == "explain" else None}


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _result(item: Item, remaining: Iterator[Result]) -> Result:
    own = [next(remaining) for _ in item.texts]
    errors = [each.error.partition(": ")[2] for each in own if isinstance(each, Failure)]
    if item.error or errors:
        return Failure(item.id, f"row {item.number}: {item.error or errors[0]}")
    if len(own) == 1:
        return replace(own[0], id=item.id)
    pair = cast("list[Check]", own)  # which stands or falls as a text of two sentences does
    worst = min(pair, key=lambda each: each.plausibility)
    return replace(
        worst, id=item.id, statement=" ".join(item.texts), worst_sentence=worst.statement,
        sentences=tuple(Sentence(each.statement, each.plausibility, each.verdict) for each in pair),
    )  # fmt: skip
