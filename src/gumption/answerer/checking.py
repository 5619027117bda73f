"""`check`: the answerer's yes/no form, calibrated, sentence by sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gumption.answerer.answering import reply
from gumption.answerer.calibration import Calibration
from gumption.answerer.language import is_english, split_sentences
from gumption.answerer.model import Answerer
from gumption.answerer.queries import Query
from gumption.errors import InputError
from gumption.results import Sentence

MAX_BYTES = 1_000_000
_SEVERITY = {"nonsense": 0, "unsure": 1, "sensible": 2}


@dataclass(frozen=True)
class Pending:
    """A sentence to check. It has no query if the answerer cannot judge it."""

    text: str
    query: Query | None


def prepare(model: Answerer, text: str) -> list[Pending]:
    """The sentences of `text`, each within the limits."""
    if (size := len(text.encode())) > MAX_BYTES:
        raise InputError(f"the text has {size:,} bytes; the limit is 1 MB")
    pending = []
    for sentence in split_sentences(text):
        query = model.queries.statement(sentence)
        judged = is_english(sentence) and not model.backbone.tokenizer.loses(sentence)
        pending.append(Pending(sentence, query if judged else None))
    return pending


def judge(
    model: Answerer, texts: Sequence[Sequence[Pending]], threshold: float | None
) -> list[list[Sentence]]:
    """Every sentence's verdict. `threshold` replaces the fitted one for nonsense."""
    if "calibration" not in model.learned:
        raise InputError("this answerer cannot check: it was trained on no labelled statements")
    calibration = Calibration(**model.learned["calibration"])
    if threshold is not None:
        calibration = replace(calibration, nonsense_below=threshold)
    replies = iter(reply(model, [each.query for text in texts for each in text if each.query]))

    def verdict(pending: Pending) -> Sentence:
        if not pending.query:
            return Sentence(pending.text, 0.5, "unsure")
        plausibility = calibration.plausibility(next(replies).log_odds)
        return Sentence(pending.text, plausibility, calibration.verdict(plausibility))

    return [[verdict(each) for each in text] for text in texts]


def worst(sentences: Sequence[Sentence]) -> Sentence:
    """The sentence whose result stands for the whole text."""
    return min(sentences, key=lambda each: (_SEVERITY[each.verdict], each.plausibility))
