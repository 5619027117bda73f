"""All the figures for a set of explanations."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from gumption.data.examples import Explained
from gumption.evaluation import metrics

if TYPE_CHECKING:
    from gumption.explainer.model import Reasoning


def explanation_metrics(
    examples: Sequence[Explained], found: "Sequence[Reasoning]"
) -> dict[str, float]:
    """Score an explainer's output against the references."""
    statements, references = [e.text for e in examples], [e.references for e in examples]
    outputs = [each.explanation for each in found]
    bridges = [[bridge.concept for bridge in each.bridge_concepts] for each in found]
    return {
        "bleu3": metrics.bleu(outputs, references, 3),
        "bleu4": metrics.bleu(outputs, references),
        "concept_f1": metrics.concept_f1(statements, outputs, references),
        "echo_rate": metrics.echo_rate(statements, outputs),
        "bridge_hit_rate": metrics.bridge_hit_rate(statements, bridges, references),
        "path_rate": 100 * fmean(map(bool, bridges)),
    }
