"""Which metrics each kind of example gets, and the trivial baseline to hold them against."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from gumption.answerer.seeds import Seeds, read_seeds
from gumption.data.examples import YES_NO, Example, Explained, Labelled, Question
from gumption.evaluation import concepts, measures, overlap
from gumption.evaluation.measures import Measure, share
from gumption.evaluation.predictions import Prediction, Predictions

Measures = dict[str, Measure]
NEED_EXTRA = ("rouge2", "rougeL_f1", "meteor")


def has_extra() -> bool:
    """Whether the `eval` extra is installed."""
    return all(map(find_spec, ("rouge_score", "nltk")))


def measure(examples: Sequence[Any], found: Predictions, top: int | None = None) -> Measures:
    """Every metric that is defined for these predictions."""
    if isinstance(examples[0], Explained):
        measured = _explanations(examples, found.items, top)
    elif isinstance(examples[0], Labelled):
        measured = _verdicts(examples, found.items, found.by_pair)
    else:
        measured = _answers(examples, found.items)
    return {name: each for name, each in measured.items() if not math.isnan(each.value)}


def baseline(examples: Sequence[Any]) -> tuple[str, Measures]:
    """What can be scored without reading: by copying, or by the commonest answer in `examples`."""
    if isinstance(examples[0], Explained):
        copies = [Prediction(example.text) for example in examples]
        return "copy", measure(examples, Predictions("copy", [], copies))
    if isinstance(examples[0], Labelled):
        label = _commonest([example.sensible for example in examples])
        same = [Prediction(plausibility=float(label))] * len(examples)
        measured = _verdicts(examples, same, by_pair=False)
        if "pair_accuracy" in measured:  # always the first sentence, or always the second
            side = _commonest([i % 2 for i, example in enumerate(examples) if example.sensible])
            sides = [Prediction(plausibility=float(i % 2 == side)) for i in range(len(examples))]
            measured |= _verdicts(examples, sides, by_pair=True)
        return "majority", measured
    places = {
        listed: _commonest([_choices(e).index(e.answer) for e in own])
        for listed in (False, True)
        if (own := [e for e in examples if bool(e.choices) == listed])
    }
    picks = [_choices(e)[places[bool(e.choices)] % len(_choices(e))] for e in examples]
    return "majority", measure(examples, Predictions("", [], list(map(Prediction, picks))))


def skill_labels(examples: Sequence[Example]) -> dict[str, list[bool]]:
    """Whether each example needs each skill, by the packaged seeds."""
    seeds = Seeds(read_seeds(None))
    labels = [seeds.labels(example.text) for example in examples]
    return {skill: [row[place] for row in labels] for place, skill in enumerate(seeds.skills)}


def _commonest(values: Sequence[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _choices(question: Question) -> Sequence[str]:
    return question.choices or YES_NO


def _explanations(
    examples: Sequence[Explained], items: Sequence[Prediction], top: int | None
) -> Measures:
    statements, references = [e.text for e in examples], [e.references for e in examples]
    outputs = [item.text for item in items]
    found = {
        "bleu3": overlap.bleu(outputs, references, 3),
        "bleu4": overlap.bleu(outputs, references),
        "bleu_comve": overlap.bleu(outputs, references, shortest=True),
        "rougeL": overlap.rouge_l(outputs, references),
    }
    if has_extra():
        found["rouge2"] = overlap.rouge_f1(outputs, references, "rouge2")
        found["rougeL_f1"] = overlap.rouge_f1(outputs, references, "rougeL")
        found["meteor"] = overlap.meteor(outputs, references)
    found["concept_f1"] = concepts.concept_f1(statements, outputs, references)
    found["echo_rate"] = concepts.echo_rate(statements, outputs)
    if any(item.bridges is not None for item in items):
        bridges = [item.bridges or () for item in items]
        found |= concepts.bridge_measures(statements, bridges, references, top)
    return found


def _verdicts(examples: Sequence[Labelled], items: Sequence[Prediction], by_pair: bool) -> Measures:
    sensible, pairs = [e.sensible for e in examples], [e.pair for e in examples]
    # An empty prediction counts as certain and wrong.
    given = [
        float(not label) if item.plausibility is None else item.plausibility
        for item, label in zip(items, sensible, strict=True)
    ]
    right = measures.accuracy([each >= 0.5 for each in given], sensible)
    found = {} if by_pair else {"accuracy": replace(right, signature="threshold:0.5")}
    if None not in pairs:
        found["pair_accuracy"] = measures.pair_accuracy(given, sensible, pairs)
    if not set(given) <= {0, 1} or any(item.verdict for item in items):
        found["ece"] = measures.calibration_error(given, sensible)
    if any(item.verdict for item in items):
        verdicts, labels = np.array([str(item.verdict) for item in items]), np.array(sensible)
        found["unsure"] = share(verdicts == "unsure", "of:statements")
        for kind, own in (("sensible", labels), ("nonsense", ~labels)):
            for verdict in ("nonsense", "unsure"):
                called = own & (verdicts == verdict)
                found[f"{kind}_called_{verdict}"] = share(called, f"of:{kind}", own)
    if None in pairs:
        return found
    return {name: each.by_unit(pairs) for name, each in found.items()}


def _answers(examples: Sequence[Question], items: Sequence[Prediction]) -> Measures:
    overall = measures.accuracy([item.text for item in items], [e.answer for e in examples])
    return {"accuracy": overall} | {
        f"accuracy_{skill}": share(
            overall.statistics[:, 0] * np.array(own), f"skill:{skill}|items:{sum(own)}", own
        )
        for skill, own in skill_labels(examples).items()
    }
