"""Metrics of the words that outputs share with their references: BLEU, ROUGE and METEOR."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from gumption.evaluation.measures import Floats, Measure, share

References = Sequence[Sequence[str]]
_BETA = 1.2


def bleu(
    outputs: Sequence[str], references: References, order: int = 4, *, shortest: bool = False
) -> Measure:
    """Corpus BLEU with no smoothing, with tokens split at white space and case kept.

    ComVE's official scorer takes the brevity penalty from the `shortest` reference.
    """
    counter = BLEU(
        tokenize="none", smooth_method="none", max_ngram_order=order, effective_order=True
    )
    rows = []
    for output, own in zip(outputs, references, strict=True):
        found = counter.sentence_score(output, own)
        length = min(len(each.split()) for each in own) if shortest else found.ref_len
        rows.append([found.sys_len, length, *found.counts, *found.totals])

    def formula(sums: Floats) -> Floats:
        brevity = np.exp(np.minimum(0, 1 - sums[..., 1] / sums[..., 0].clip(1)))
        precisions = sums[..., 2 : 2 + order] / sums[..., 2 + order :].clip(1)
        scores: Floats = 100 * brevity * precisions.prod(-1) ** (1 / order)
        return scores

    settings = f"order:{order}|tok:space|case:mixed|smooth:none"
    length_from = "shortest" if shortest else "closest"
    signature = f"{settings}|length:{length_from}|sacrebleu:{version('sacrebleu')}"
    return Measure(np.array(rows, dtype=float), formula, signature)


def _longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    lengths = [0] * (len(second) + 1)
    for word in first:
        above = lengths.copy()
        for place, other in enumerate(second):
            skipping = max(above[place + 1], lengths[place])
            lengths[place + 1] = above[place] + 1 if word == other else skipping
    return lengths[-1]


def rouge_l(outputs: Sequence[str], references: References) -> Measure:
    """ROUGE-L as COCO captions are scored: the best precision with the best recall."""
    scores = []
    for output, own in zip(outputs, references, strict=True):
        words, wanted = output.split(), [each.split() for each in own]
        common = [_longest_common(words, each) for each in wanted]
        precision = max(common) / max(1, len(words))
        recall = max(n / max(1, len(each)) for n, each in zip(common, wanted, strict=True))
        weighted = recall + _BETA**2 * precision
        scores.append((1 + _BETA**2) * precision * recall / weighted if weighted else 0)
    return share(scores, f"form:coco|beta:{_BETA}|tok:space|case:mixed")


def rouge_f1(outputs: Sequence[str], references: References, kind: str) -> Measure:
    """The rouge-score package's F1 of a `kind` such as "rouge2", against the best reference."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    scorer = RougeScorer([kind], tokenizer=DefaultTokenizer())
    pairs = zip(references, outputs, strict=True)
    scores = [scorer.score_multi(own, output)[kind].fmeasure for own, output in pairs]
    return share(scores, f"form:f1|reference:best|stem:no|rouge-score:{version('rouge-score')}")


def meteor(outputs: Sequence[str], references: References) -> Measure:
    """NLTK's METEOR with no WordNet: exact and stem matches only. It is not METEOR 1.5."""
    from nltk.stem.porter import PorterStemmer
    from nltk.translate.meteor_score import meteor_score

    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    wordnet = SimpleNamespace(synsets=lambda word: [])
    scores = [
        meteor_score([r.split() for r in own], output.split(), stemmer=stemmer, wordnet=wordnet)
        for output, own in zip(outputs, references, strict=True)
    ]
    settings = "match:exact+stem|wordnet:none|tok:space|case:lower"
    return share(scores, f"{settings}|nltk:{version('nltk')}")
