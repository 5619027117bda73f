"""Metrics, as percentages. None needs torch or a graph."""

from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from gumption.graph.words import content_lemmas, is_echo

References = Sequence[Sequence[str]]


def bleu(outputs: Sequence[str], references: References, order: int = 4) -> float:
    """Corpus BLEU, with tokens split at white space and case kept."""
    scorer = BLEU(tokenize="none", max_ngram_order=order, force=True)
    return float(scorer.corpus_score(outputs, list(zip_longest(*references))).score)


def echo_rate(statements: Sequence[str], outputs: Sequence[str]) -> float:
    """How many outputs add only stop words and negations to their statement."""
    return 100 * fmean(is_echo(*pair) for pair in zip(statements, outputs, strict=True))


def concept_f1(statements: Sequence[str], outputs: Sequence[str], references: References) -> float:
    """Eq. 22 of Ji et al. against the best reference, averaged over statements."""
    scores = []
    for statement, output, own in zip(statements, outputs, references, strict=True):
        stated = content_lemmas(statement)
        found = content_lemmas(output) - stated
        wanted = (content_lemmas(reference) - stated for reference in own)
        scores.append(max(2 * len(found & w) / max(1, len(found) + len(w)) for w in wanted))
    return 100 * fmean(scores)


def bridge_hit_rate(
    statements: Sequence[str], bridges: Sequence[Sequence[str]], references: References
) -> float:
    """For how many statements a reference holds every word of some bridge concept.

    A concept that adds no word to the statement never counts.
    """
    hits = []
    for statement, concepts, own in zip(statements, bridges, references, strict=True):
        stated, wanted = content_lemmas(statement), [content_lemmas(text) for text in own]
        new = [lemmas for lemmas in map(content_lemmas, concepts) if not lemmas <= stated]
        hits.append(any(lemmas <= reference for lemmas in new for reference in wanted))
    return 100 * fmean(hits)


def accuracy(found: Sequence[object], wanted: Sequence[object]) -> float:
    """How many are equal."""
    return 100 * fmean(one == other for one, other in zip(found, wanted, strict=True))


def pair_accuracy(
    plausibilities: Sequence[float], sensible: Sequence[bool], pairs: Sequence[str | None]
) -> float:
    """In how many pairs the sensible statement is the more plausible. A tie is a miss."""
    margins: dict[str | None, float] = {}
    for plausibility, label, pair in zip(plausibilities, sensible, pairs, strict=True):
        margins[pair] = margins.get(pair, 0) + (plausibility if label else -plausibility)
    return 100 * fmean(margin > 0 for margin in margins.values())


def calibration_error(plausibilities: Sequence[float], sensible: Sequence[bool]) -> float:
    """Expected calibration error of P(makes sense), over ten bins of equal width."""
    found = np.array(plausibilities)
    gaps = np.bincount(np.minimum(found * 10, 9).astype(int), found - np.array(sensible))
    return float(100 * np.abs(gaps).sum() / len(found))
