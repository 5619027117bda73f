"""English words, stop words and lemmas: the grounding that needs no graph."""

import re
from functools import lru_cache

import simplemma
from anyascii import anyascii

NEGATIONS = frozenset(
    "no not never none nobody nothing nowhere neither nor cannot cant dont doesnt didnt isnt "
    "arent wasnt werent wont wouldnt couldnt shouldnt hasnt havent without unable".split()
)
STOP_WORDS = NEGATIONS | frozenset(
    """
    a about above across after again against all almost along already also although always am among
    an and another any anybody anyone anything are around as at be because been before being below
    beside between both but by can could did do does doing done down during each either else enough
    even ever every everybody everyone everything few for from had has have having he her here hers
    herself him himself his how however i if in into is it its itself just least less many may me
    might more most much must my myself of off often on once one only onto or other others ought our
    ours ourselves out over own per quite rather really same shall she should since so some somebody
    someone something such than that the their theirs them themselves then there therefore these
    they this those though through thus to too toward towards under until up upon us very via was we
    were what whatever when whenever where whether which while who whom whose why will with within
    would yet you your yours yourself yourselves
    """.split()
)

_WORD = re.compile(r"[a-z0-9]+(?:'[a-z]+)?")


def split_words(text: str) -> list[str]:
    """Lower-case ASCII words, with "n't" read as "not" and other clitics dropped."""
    found = _WORD.findall(anyascii(text).lower())
    return ["not" if word.endswith("n't") else word.partition("'")[0] for word in found]


@lru_cache(maxsize=1 << 16)
def lemma(word: str) -> str:
    """The dictionary form of a lower-case word."""
    return simplemma.lemmatize(word, lang="en").lower() if word.isalpha() else word


def is_content(word: str) -> bool:
    """Whether a word can be a concept by itself."""
    return len(word) > 1 and word not in STOP_WORDS


def content_lemmas(text: str) -> frozenset[str]:
    """Lemmas less stop words. No graph can change this, so the metrics ground text with it."""
    lemmas = (lemma(word) for word in split_words(text) if is_content(word))
    return frozenset(filter(is_content, lemmas))


def is_echo(statement: str, explanation: str) -> bool:
    """Whether an explanation adds only stop words and negations to its statement."""
    return content_lemmas(explanation) <= content_lemmas(statement)
