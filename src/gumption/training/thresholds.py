"""Fitting an answerer's probabilities and verdicts to labelled statements, with no training."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from gumption.answerer.answering import reply
from gumption.answerer.calibration import Calibration, Scored, calibrate
from gumption.answerer.model import Answerer
from gumption.answerer.recipe import AnswererRecipe
from gumption.backbone.recipe import Recipe
from gumption.data.examples import Example, Labelled, hold_out, require_both_labels
from gumption.errors import InputError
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


def refit(
    recipe: Recipe,
    datasets: Sequence[Sequence[Example]],
    used: list[dict[str, Any]],
    start: Path | None,
    out: Path,
    device: str,
) -> tuple[Figures, Figures]:
    """Fit verdicts on every statement, or on the held-out ones of data that was trained on.

    Saves the model to `out`, and returns its figures before and after.
    """
    if not (start and isinstance(recipe, AnswererRecipe)):
        raise InputError("refitting thresholds needs an answerer's recipe, and data or a model")
    for name, examples in zip(recipe.data, datasets, strict=True):
        if not all(isinstance(example, Labelled) for example in examples):
            raise InputError(f"{name} has no statements labelled sensible or not to refit on")
    model = Answerer.load(start, device, recipe.precision)
    if "check" not in model.learned["forms"]:
        raise InputError(f"the answerer in {start} was trained on no labelled statements")
    seen = {each["checksum"] for each in model.provenance["data"]}
    held = [
        hold_out([examples], model.recipe.held_out)[1][0]
        if record["checksum"] in seen
        else examples
        for record, examples in zip(used, datasets, strict=True)
    ]
    require_both_labels(held, "fitted on")
    limits = recipe.model_dump(include={"false_alarms", "unsure", "nonsense_share"})
    model.recipe = model.recipe.model_copy(update=limits)
    scored = score_statements(model, cast("Sequence[Sequence[Labelled]]", held))
    every = [odds for own, _ in scored for odds in own], [each for _, own in scored for each in own]
    before = verdict_figures(model, every)
    fit_verdicts(model, scored)
    model.provenance["thresholds"] = used
    model.save(out)
    return before, verdict_figures(model, every)
