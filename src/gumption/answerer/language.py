"""Splitting text into sentences, and telling which of them the answerer can judge."""

import re
import unicodedata
from functools import lru_cache

import sentencex
import simplemma

from gumption.graph.words import STOP_WORDS

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_NEGATED = re.compile(r"\b[a-z]+n['’]t\b", re.IGNORECASE)
# Function words of the other languages written in Latin letters, which a large English
# dictionary often lists too.
_FOREIGN = frozenset(
    "de het een zijn niet le les une est et du des avec dans sur je nous vous el es una que por "
    "con para il di che gli sono um uma os não der das und ist ein eine nicht ich auf och är ett "
    "jest nie się bir ve yang".split()
)
# English function words that are also common words of other languages prove nothing.
_TELLING = STOP_WORDS - frozenset(
    "a i am an as at be by can do even for had has he her hers in is me men more most my no of on "
    "once or over own per so to via was we will also all ever us".split()
)


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`. Pieces with no letter, such as list numbers, are left out."""
    pieces = [piece.strip() for piece in sentencex.segment("en", text)]
    return [piece for piece in pieces if any(map(str.isalpha, piece))] or [text.strip()]


def is_english(sentence: str) -> bool:
    """Whether enough of the words are English. Names, codes and some jargon are allowed for."""
    letters = [character for character in sentence if character.isalpha()]
    latin = sum(c.isascii() or "LATIN" in unicodedata.name(c, "") for c in letters)
    if not letters or latin < 0.8 * len(letters):
        return False
    words = [re.split("['’]", word)[0] for word in _WORD.findall(_NEGATED.sub("not", sentence))]
    words = [word for word in words if word.isalpha()]
    lowered = [word.lower() for word in words]
    telling = sum(word in _TELLING for word in lowered)
    if sum(word in _FOREIGN for word in lowered) > telling + len(words) // 8:
        return False
    # Capitals mostly mark names, which tell nothing, unless there is nothing else to go on.
    plain = [word for word in words if word.islower() and len(word) > 1]
    counted = plain + list(filter(_is_known, lowered[:1])) if plain else lowered
    known = sum(map(_is_known, counted))
    return known > 0 and known >= (0.5 if telling else 0.66) * len(counted)


@lru_cache(maxsize=1 << 16)
def _is_known(word: str) -> bool:
    return word in STOP_WORDS or simplemma.is_known(word, lang="en")
