"""Metrics as bare percentages, with no interval. None needs torch, a graph or an extra."""

from collections.abc import Callable, Sequence
from typing import ParamSpec

from gumption.evaluation import concepts, measures, overlap

P = ParamSpec("P")


def _bare(measure: Callable[P, measures.Measure]) -> Callable[P, float]:
    return lambda *arguments, **options: measure(*arguments, **options).value


bleu = _bare(overlap.bleu)
concept_f1, echo_rate = _bare(concepts.concept_f1), _bare(concepts.echo_rate)
accuracy, pair_accuracy = _bare(measures.accuracy), _bare(measures.pair_accuracy)
calibration_error = _bare(measures.calibration_error)


def bridge_hit_rate(
    statements: Sequence[str], bridges: concepts.Bridges, references: overlap.References
) -> float:
    """For how many statements a reference holds every word of some bridge concept."""
    return concepts.bridge_measures(statements, bridges, references)["bridge_hit_rate"].value
