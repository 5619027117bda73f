"""From the answerer's log-odds to a probability and a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gumption.results import Verdict

Floats = NDArray[np.float64]
Scored = tuple[Sequence[float], Sequence[bool]]  # log-odds, and whether each statement is sensible


@dataclass(frozen=True)
class Calibration:
    """Platt scaling, and the two thresholds between the three verdicts."""

    scale: float = 1.0
    shift: float = 0.0
    nonsense_below: float = 0.5
    sensible_from: float = 0.5

    def plausibility(self, log_odds: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.scale * log_odds + self.shift) / 2)

    def verdict(self, plausibility: float) -> Verdict:
        if plausibility < self.nonsense_below:
            return "nonsense"
        return "sensible" if plausibility >= self.sensible_from else "unsure"


def calibrate(
    datasets: Sequence[Scored],
    false_alarms: float,
    unsure: float,
    nonsense_share: float | None = None,
) -> Calibration:
    """Fit on held-out statements, so that the limits hold on each data set by itself.

    At most the share `false_alarms` of sensible statements is called nonsense. The upper threshold
    lets as small a share of nonsense pass, unless that leaves more than `unsure` undecided.
    Neither threshold crosses one half. `nonsense_share` is the share to expect, if not the data's.
    """
    log_odds, sensible = (np.concatenate(parts) for parts in zip(*datasets, strict=True))
    scale, shift = _platt(log_odds, sensible)
    weight = 1.0  # of a nonsense statement, against a sensible one
    if nonsense_share:
        weight = nonsense_share / (1 - nonsense_share) * sensible.sum() / (~sensible).sum()
    scaled = Calibration(scale, shift - math.log(weight))
    found = [
        (np.array([scaled.plausibility(each) for each in own]), np.array(labels))
        for own, labels in datasets
    ]
    low = min(0.5, *(_lowest(p[labels], false_alarms, 0.5) for p, labels in found))
    strict = max(-_lowest(-p[~labels], false_alarms, -0.5) for p, labels in found)
    decisive = min(
        _lowest(np.where(p < low, 1, p), unsure, 1, np.where(labels, 1, weight))
        for p, labels in found
    )
    return replace(scaled, nonsense_below=low, sensible_from=max(0.5, min(strict, decisive)))


def _lowest(values: Floats, share: float, otherwise: float, weights: Floats | None = None) -> float:
    """The highest of `values` that has at most `share` of them below it."""
    if not len(values):
        return otherwise
    return float(np.quantile(values, share, method="inverted_cdf", weights=weights))


def _platt(log_odds: Floats, sensible: NDArray[np.bool_]) -> tuple[float, float]:
    """Logistic regression by Newton's method, on Platt's softened labels, which keep it finite."""
    yes, no = sensible.sum(), (~sensible).sum()
    wanted = np.where(sensible, (yes + 1) / (yes + 2), 1 / (no + 2))
    inputs, weights = np.stack([log_odds, np.ones(len(log_odds))], 1), np.zeros(2)
    for _ in range(50):
        found = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = (inputs.T * found * (1 - found)) @ inputs + 1e-3 * np.eye(2)
        weights -= np.linalg.solve(curvature, inputs.T @ (found - wanted))
    return float(weights[0]), float(weights[1])
