"""Fitting an answerer's probabilities and verdicts to labelled statements, with no training."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from gumption.answerer.answering import reply
from gumption.answerer.calibration import Calibration, Scored, calibrate
from gumption.answerer.model import Answerer
from gumption.data.examples import Labelled
from gumption.evaluation.metrics import accuracy
from gumption.training.loop import Figures

log = logging.getLogger("gumption")
_FEW = 100


def score_statements(model: Answerer, datasets: Sequence[Sequence[Labelled]]) -> list[Scored]:
    """Each data set's log-odds and labels."""
    scored: list[Scored] = []
    for examples in datasets:
        replies = reply(model, [model.queries.statement(example.text) for example in examples])
        scored.append(([each.log_odds for each in replies], [each.sensible for each in examples]))
    return scored


def fit_verdicts(model: Answerer, datasets: Sequence[Scored]) -> None:
    """Replace the model's calibration."""
    recipe = model.recipe
    if (fewest := min(len(labels) for _, labels in datasets)) < _FEW:
        log.warning("Verdicts are fitted on as few as %d statements: they are rough.", fewest)
    fitted = calibrate(datasets, recipe.false_alarms, recipe.unsure, recipe.nonsense_share)
    model.learned["calibration"] = asdict(fitted)


def verdict_figures(model: Answerer, scored: Scored) -> Figures:
    """What the model's present calibration makes of some statements."""
    calibration = Calibration(**model.learned.get("calibration", {}))
    found, labels = list(map(calibration.plausibility, scored[0])), scored[1]
    verdicts = list(map(calibration.verdict, found))

    def flagged(label: bool) -> float:
        own = [verdict for verdict, each in zip(verdicts, labels, strict=True) if each == label]
        return 100 * own.count("nonsense") / max(1, len(own))

    return {
        "accuracy": accuracy([each >= 0.5 for each in found], labels),
        "nonsense caught": flagged(False),
        "false alarms": flagged(True),
        "unsure": 100 * verdicts.count("unsure") / len(verdicts),
    }
