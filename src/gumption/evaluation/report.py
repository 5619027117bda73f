"""What `score` and `evaluate` return."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gumption.evaluation.intervals import Difference, Figure


@dataclass(frozen=True)
class Baseline:
    """The figures for copying each statement, or for always giving the majority answer."""

    name: str
    metrics: dict[str, Figure]


@dataclass(frozen=True)
class Disagreement:
    """An item on which two systems differ. `wanted` is its label, or its references."""

    id: str
    text: str
    prediction: str
    other: str
    wanted: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """The other system's figures, and the first system's less those."""

    name: str
    metrics: dict[str, Figure]
    contamination: str | None
    differences: dict[str, Difference]
    disagreements: tuple[Disagreement, ...]


@dataclass(frozen=True)
class Report:
    """`contamination` says why every figure flatters the model, if it does.

    A split without labels has no metrics and no baseline, only `predictions`.
    """

    data: str
    items: int
    metrics: dict[str, Figure]
    baseline: Baseline | None
    contamination: str | None
    notes: tuple[str, ...] = ()
    against: Comparison | None = None
    predictions: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON, without the predictions."""
        return asdict(replace(self, predictions=[]), dict_factory=_plain)


def _plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    digits = {"value": 2, "low": 2, "high": 2, "p": 4}
    return {
        name: round(value, digits[name]) if name in digits else value
        for name, value in fields
        if name != "predictions"
    }
