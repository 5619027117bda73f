"""Metrics kept as statistics of each item, so that a resample costs one sum."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_BINS = 10


@dataclass(frozen=True)
class Measure:
    """`formula` turns sums of `statistics`, [..., K], into percentages, [...]."""

    statistics: Floats  # [items, K]
    formula: Callable[[Floats], Floats]
    signature: str

    @property
    def value(self) -> float:
        return float(self.formula(self.statistics.sum(0)))

    def by_unit(self, units: Sequence[Hashable]) -> "Measure":
        """The same measure, with the items of each unit as one, to be resampled together."""
        numbers = {unit: number for number, unit in enumerate(dict.fromkeys(units))}
        summed = np.zeros((len(numbers), self.statistics.shape[1]))
        np.add.at(summed, [numbers[unit] for unit in units], self.statistics)
        return replace(self, statistics=summed)


def divide(parts: Floats, wholes: Floats) -> Floats:
    """Not a number where the whole is zero."""
    return parts / np.where(wholes > 0, wholes, np.nan)


def share(parts: ArrayLike, signature: str, wholes: ArrayLike = 1) -> Measure:
    """The sum of `parts` over that of `wholes`, which by default is their mean."""
    statistics = np.stack(np.broadcast_arrays(parts, wholes), 1).astype(float)
    return Measure(statistics, lambda sums: 100 * divide(sums[..., 0], sums[..., 1]), signature)


def average(measures: Sequence[Measure]) -> Measure:
    """The mean of one metric over several runs on the same items."""
    first = measures[0]

    def formula(sums: Floats) -> Floats:
        each: Floats = first.formula(sums.reshape(*sums.shape[:-1], len(measures), -1)).mean(-1)
        return each

    return Measure(np.hstack([m.statistics for m in measures]), formula, first.signature)


def accuracy(found: Sequence[object], wanted: Sequence[object]) -> Measure:
    """How many are equal."""
    return share([one == other for one, other in zip(found, wanted, strict=True)], "match:text")


def pair_accuracy(
    plausibilities: Sequence[float], sensible: Sequence[bool], pairs: Sequence[str | None]
) -> Measure:
    """In how many pairs the sensible statement is the more plausible. A tie is a miss."""
    margins: dict[str | None, float] = {}
    for plausibility, label, pair in zip(plausibilities, sensible, pairs, strict=True):
        margins[pair] = margins.get(pair, 0) + (plausibility if label else -plausibility)
    wins = [label and margins[pair] > 0 for label, pair in zip(sensible, pairs, strict=True)]
    return share(wins, "ties:wrong", sensible)


def calibration_error(plausibilities: Sequence[float], sensible: Sequence[bool]) -> Measure:
    """Expected calibration error of P(makes sense), over bins of equal width."""
    found = np.array(plausibilities, dtype=float)
    bins = np.minimum(found * _BINS, _BINS - 1).astype(int)
    gaps = np.eye(_BINS)[bins] * (found - np.array(sensible))[:, None]
    return Measure(
        np.column_stack([gaps, np.ones(len(found))]),
        lambda sums: 100 * np.abs(sums[..., :-1]).sum(-1) / sums[..., -1],
        f"bins:{_BINS}|width:equal|of:plausibility",
    )
