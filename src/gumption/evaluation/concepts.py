"""Metrics of the concepts that an explanation adds to its statement. No graph can change them."""

from collections.abc import Sequence
from importlib.metadata import version

from gumption.evaluation.measures import Measure, share
from gumption.evaluation.overlap import References
from gumption.graph.words import content_lemmas, is_echo

Bridges = Sequence[Sequence[str]]


def _signature(*settings: str) -> str:
    return "|".join([*settings, "stop-words:dropped", f"simplemma:{version('simplemma')}"])


def echo_rate(statements: Sequence[str], outputs: Sequence[str]) -> Measure:
    """How many outputs add only stop words and negations to their statement."""
    return share([is_echo(*pair) for pair in zip(statements, outputs, strict=True)], _signature())


def concept_f1(
    statements: Sequence[str], outputs: Sequence[str], references: References
) -> Measure:
    """Eq. 22 of Ji et al. against the best reference, averaged over statements."""
    scores = []
    for statement, output, own in zip(statements, outputs, references, strict=True):
        stated = content_lemmas(statement)
        found = content_lemmas(output) - stated
        wanted = (content_lemmas(reference) - stated for reference in own)
        scores.append(max(2 * len(found & w) / max(1, len(found) + len(w)) for w in wanted))
    return share(scores, _signature("reference:best"))


def bridge_measures(
    statements: Sequence[str], bridges: Bridges, references: References, top: int | None = None
) -> dict[str, Measure]:
    """Figures for the first `top` bridge concepts of each statement, or for all that it has.

    A concept is a hit if one reference holds all its words, and it adds one to the statement.
    Recall is over the words that any reference adds, whether or not a graph has them.
    """
    hits, picked, covered, added = [], [], [], []
    for statement, concepts, own in zip(statements, bridges, references, strict=True):
        stated, wanted = content_lemmas(statement), [content_lemmas(text) for text in own]
        picks = [content_lemmas(concept) for concept in concepts[:top]]
        right = [p for p in picks if not p <= stated and any(p <= each for each in wanted)]
        hits.append(len(right))
        picked.append(len(picks))
        covered.append(len(frozenset().union(*right) - stated))
        added.append(len(frozenset().union(*wanted) - stated))
    signature = _signature(f"top:{top or max(picked)}", "reference:any")
    return {
        "concept_precision": share(hits, signature, picked),
        "concept_recall": share(covered, signature, added),
        "bridge_hit_rate": share([count > 0 for count in hits], signature),
        "path_rate": share([count > 0 for count in picked], "of:statements"),
    }
