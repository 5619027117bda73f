"""`evaluate`: run the models over labelled data and score them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, TypeVar

from gumption.data.benchmarks import BENCHMARKS
from gumption.data.examples import Explained, Labelled, Question
from gumption.data.files import load_examples
from gumption.engine import Gumption, PathLike
from gumption.errors import InputError
from gumption.evaluation import metrics
from gumption.evaluation.explanations import explanation_metrics
from gumption.results import Failure

T = TypeVar("T")
Scored = tuple[dict[str, float], list[dict[str, Any]]]


@dataclass(frozen=True)
class Report:
    """Percentages by name. `contamination` says why they flatter the model, if they do."""

    metrics: dict[str, float]
    contamination: str | None
    predictions: list[dict[str, Any]]


def evaluate(data: PathLike, split: str = "dev", engine: Gumption | None = None) -> Report:
    """Score `engine`, or the shipped models, on a benchmark's split or a labelled file."""
    engine, name = engine or Gumption(), os.fspath(data)
    examples: list[Any] = load_examples(name, split)
    explains = isinstance(examples[0], Explained)
    if explains:
        figures, predictions = _explanations(engine, examples)
    elif isinstance(examples[0], Labelled):
        figures, predictions = _verdicts(engine, examples)
    else:
        figures, predictions = _answers(engine, examples)
    model = engine.explainer if explains else engine.answerer
    reason = _contamination(name, split, model.recipe.data, model.backbone.source.name)
    return Report(figures, reason, predictions)


def _contamination(name: str, split: str, trained_on: Sequence[str], backbone: str) -> str | None:
    if name in ("csqa", "eg") and "flan" in backbone.lower():
        return f"Flan's training mixture holds much of {name}"
    if name == "eg" and any(each.startswith("comve") for each in trained_on):
        return "eg is part of ComVE train, which the model was trained on"
    seen = {each.removesuffix("-plus") for each in trained_on}
    if name.removesuffix("-plus") in seen and (split == "train" or name not in BENCHMARKS):
        return "the model was trained on this data"
    return None


def _sound(results: Sequence[T | Failure]) -> list[T]:
    for result in results:
        if isinstance(result, Failure):
            raise InputError(result.error)
    return [result for result in results if not isinstance(result, Failure)]


def _explanations(engine: Gumption, examples: Sequence[Explained]) -> Scored:
    found = engine.explainer.explain([example.text for example in examples], engine.graph)
    rows = [
        {"id": str(number), "statement": example.text, **asdict(reasoning)}
        for number, (example, reasoning) in enumerate(zip(examples, found, strict=True), 1)
    ]
    return explanation_metrics(examples, found), rows


def _verdicts(engine: Gumption, examples: Sequence[Labelled]) -> Scored:
    checks = _sound(engine.check([example.text for example in examples]))
    found, sensible = [c.plausibility for c in checks], [example.sensible for example in examples]
    figures = {"accuracy": metrics.accuracy([each >= 0.5 for each in found], sensible)}
    if examples[0].pair is not None:
        figures["pair_accuracy"] = metrics.pair_accuracy(
            found, sensible, [e.pair for e in examples]
        )
    figures["ece"] = metrics.calibration_error(found, sensible)
    figures["unsure"] = 100 * fmean(check.verdict == "unsure" for check in checks)
    for label, kind in ((True, "sensible"), (False, "nonsense")):
        own = [check.verdict for check, each in zip(checks, sensible, strict=True) if each == label]
        for verdict in ("nonsense", "unsure") if own else ():
            figures[f"{kind}_called_{verdict}"] = 100 * own.count(verdict) / len(own)
    return figures, [check.to_dict() for check in checks]


def _answers(engine: Gumption, examples: Sequence[Question]) -> Scored:
    answers = _sound(engine.answer([(example.text, example.choices) for example in examples]))
    share = metrics.accuracy([each.answer for each in answers], [e.answer for e in examples])
    return {"accuracy": share}, [each.to_dict() for each in answers]
