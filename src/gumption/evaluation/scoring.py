"""`score`: any system's predictions against labelled data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gumption.data.benchmarks import BENCHMARKS, UNLABELLED
from gumption.data.examples import Example, Explained, Labelled
from gumption.data.files import Reading, load_examples
from gumption.errors import InputError
from gumption.evaluation import tasks
from gumption.evaluation.contamination import contamination
from gumption.evaluation.intervals import compare, estimate
from gumption.evaluation.predictions import (
    Given,
    Prediction,
    Predictions,
    count_strays,
    read_predictions,
)
from gumption.evaluation.report import Baseline, Comparison, Disagreement, Report
from gumption.storage import ASSETS, PathLike, read_manifest


@dataclass(frozen=True)
class Dataset:
    """A benchmark's split, or a file."""

    name: str
    split: str
    examples: list[Any]

    @classmethod
    def load(cls, data: PathLike, split: str, reading: Reading | None = None) -> "Dataset":
        return cls(os.fspath(data), split, load_examples(os.fspath(data), split, reading))

    @property
    def title(self) -> str:
        return f"{self.name} {self.split}" if self.name in BENCHMARKS else self.name

    @property
    def is_labelled(self) -> bool:
        return (self.name, self.split) not in UNLABELLED

    @property
    def kind(self) -> str:
        """The kind of model that this is data for."""
        return "explainer" if isinstance(self.examples[0], Explained) else "answerer"

    def read(self, given: Given) -> Predictions:
        return read_predictions(
            given, self.examples, self.title, by_text=self.name not in BENCHMARKS
        )

    def contamination(self, model: Path) -> str | None:
        """Why figures here flatter the model in that folder, if they do."""
        manifest = read_manifest(model, "model")
        if manifest["kind"] != self.kind:
            raise InputError(f"{self.title} is data for an {self.kind}, and {model} holds none")
        return contamination(manifest, self.name, self.split, self.examples)


def score(
    predictions: Given,
    data: PathLike,
    split: str = "dev",
    *,
    against: Given | None = None,
    model: PathLike | None = None,
    top: int | None = None,
    reading: Reading | None = None,
) -> Report:
    """Score a file or a list of predictions, one for each item of a benchmark's split or a file.

    `against` adds a paired test with a second system. `model` is the folder of the model that
    made the predictions, to check for contamination. `top` keeps that many bridge concepts.
    `reading` names the columns and sheet of a labelled file.
    """
    return score_dataset(predictions, Dataset.load(data, split, reading), against, model, top)


def score_dataset(
    predictions: Given,
    dataset: Dataset,
    against: Given | None = None,
    model: PathLike | None = None,
    top: int | None = None,
) -> Report:
    """`score`, on data that is loaded already."""
    if not dataset.is_labelled:
        raise InputError(f"{dataset.title} has no public labels; `evaluate` writes its submission")
    if top is not None and top < 1:
        raise InputError(f"the number of bridge concepts to score must be 1 or more, not {top}")
    examples, found = dataset.examples, dataset.read(predictions)
    other = None if against is None else dataset.read(against)
    measured = tasks.measure(examples, found, top)
    name, trivial = tasks.baseline(examples)
    notes = _notes(examples, found, "") + (_notes(examples, other, "other ") if other else [])
    if dataset.kind == "explainer" and not tasks.has_extra():
        notes.append(f'Left out: {", ".join(tasks.NEED_EXTRA)}. They need `pip install ".[eval]"`.')
    report = Report(
        dataset.title,
        len(examples),
        estimate(measured),
        Baseline(name, estimate({key: trivial[key] for key in measured if key in trivial})),
        _contamination(dataset, found, model),
        tuple(notes),
        predictions=found.rows,
    )
    if other is None:
        return report
    theirs = tasks.measure(examples, other, top)
    comparison = Comparison(
        other.name,
        estimate(theirs),
        _contamination(dataset, other, None),
        compare(measured, theirs),
        _disagreements(examples, found, other),
    )
    return replace(report, against=comparison)


def _contamination(dataset: Dataset, found: Predictions, model: PathLike | None) -> str | None:
    """`evaluate` records it in each row. Our other commands don't say which model they ran."""
    recorded = [row["contamination"] for row in found.rows if "contamination" in row]
    if model:
        recorded.append(dataset.contamination(Path(model)))
    if recorded:
        return next((str(reason) for reason in recorded if reason), None)
    if any(row.keys() & {"verdict", "focus"} for row in found.rows):
        reason = dataset.contamination(ASSETS / dataset.kind)
        return reason and f"if these are the shipped model's predictions, {reason}"
    return None


def _notes(examples: Sequence[Example], found: Predictions, whose: str) -> list[str]:
    notes = []
    if empty := sum(item.is_empty for item in found.items):
        unforced = any(row.get("verdict") and not row.get("explanation", 1) for row in found.rows)
        advice = " Explain with --force." if unforced else ""
        notes.append(f"Empty or failed {whose}predictions, which score zero: {empty:,}.{advice}")
    if strays := count_strays(examples, found.items):
        notes.append(f"Wrong {whose}answers that are none of their choices: {strays:,}.")
    return notes


def _said(item: Prediction) -> str:
    if item.plausibility is None:
        return item.text
    return "sensible" if item.plausibility >= 0.5 else "nonsense"


def _disagreements(
    examples: Sequence[Any], first: Predictions, second: Predictions
) -> tuple[Disagreement, ...]:
    def wanted(example: Any) -> tuple[str, ...]:
        if isinstance(example, Labelled):
            return (_said(Prediction(plausibility=example.sensible)),)
        return example.references if isinstance(example, Explained) else (example.answer,)

    rows = zip(examples, map(_said, first.items), map(_said, second.items), strict=True)
    return tuple(
        Disagreement(str(number), example.text, one, other, wanted(example))
        for number, (example, one, other) in enumerate(rows, 1)
        if one != other
    )
