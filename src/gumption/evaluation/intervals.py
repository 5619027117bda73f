"""Bootstrap intervals and paired tests, for many measures at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gumption.evaluation.measures import Floats, Measure

RESAMPLES = 2000
_CELLS = 1 << 22  # weights held at once
_SETTINGS = f"bootstrap:{RESAMPLES}"
Draw = Callable[[np.random.Generator, int, int], Floats]


@dataclass(frozen=True)
class Figure:
    """A percentage, its 95% interval and its settings. It compares with numbers by its value."""

    value: float
    low: float
    high: float
    signature: str

    def __float__(self) -> float:
        return self.value

    def __lt__(self, other: "Figure | float") -> bool:
        return self.value < float(other)

    def __gt__(self, other: "Figure | float") -> bool:
        return self.value > float(other)


@dataclass(frozen=True)
class Difference(Figure):
    """One system's figure less another's. `p` is from a two-sided paired randomisation test."""

    p: float

    @property
    def inside_noise(self) -> bool:
        return self.p >= 0.05 or self.low <= 0 <= self.high


def estimate(measures: Mapping[str, Measure]) -> dict[str, Figure]:
    """Each measure with its percentile interval. All are over the same items."""
    sums = _weighted_sums([each.statistics for each in measures.values()], _resample)
    return {
        name: Figure(*_interval(m.value, m.formula(own)), f"{m.signature}|{_SETTINGS}")
        for (name, m), own in zip(measures.items(), sums, strict=True)
    }


def compare(first: Mapping[str, Measure], second: Mapping[str, Measure]) -> dict[str, Difference]:
    """`first` less `second`, on each measure that both have. Both are over the same items."""
    pairs = {name: (first[name], second[name]) for name in first if name in second}
    resampled = _weighted_sums([m.statistics for pair in pairs.values() for m in pair], _resample)
    moved = _weighted_sums([b.statistics - a.statistics for a, b in pairs.values()], _swap)
    found = {}
    for index, (name, (a, b)) in enumerate(pairs.items()):
        gain = a.value - b.value
        gains = a.formula(resampled[2 * index]) - b.formula(resampled[2 * index + 1])
        by_chance = a.formula(a.statistics.sum(0) + moved[index])
        by_chance -= b.formula(b.statistics.sum(0) - moved[index])
        as_large = int((~(np.abs(by_chance) < abs(gain) - 1e-9)).sum())
        signature = f"{a.signature}|{_SETTINGS}|test:randomisation"
        found[name] = Difference(
            *_interval(gain, gains), signature, p=(as_large + 1) / (RESAMPLES + 1)
        )
    return found


def _interval(value: float, resampled: Floats) -> tuple[float, float, float]:
    # Resampling inflates a calibration error, whose percentiles can both lie above its value.
    low, high = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return value, min(low, value), max(high, value)


def _resample(generator: np.random.Generator, rows: int, items: int) -> Floats:
    """How often each item is drawn, with replacement."""
    drawn = generator.integers(items, size=(rows, items)) + items * np.arange(rows)[:, None]
    return np.bincount(drawn.ravel(), minlength=rows * items).reshape(rows, items).astype(float)


def _swap(generator: np.random.Generator, rows: int, items: int) -> Floats:
    """Whether two systems trade their predictions for each item."""
    return generator.integers(2, size=(rows, items)).astype(float)


def _weighted_sums(statistics: Sequence[Floats], draw: Draw) -> list[Floats]:
    """For each table of [items, K], its sums under the same random weights, [resamples, K]."""
    if not statistics:
        return []
    joined, generator = np.hstack(statistics), np.random.default_rng(0)
    step = max(1, _CELLS // len(joined))
    sizes = (min(step, RESAMPLES - start) for start in range(0, RESAMPLES, step))
    sums = np.vstack([draw(generator, rows, len(joined)) @ joined for rows in sizes])
    return np.split(sums, np.cumsum([each.shape[1] for each in statistics[:-1]], dtype=int), 1)
