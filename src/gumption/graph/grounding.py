"""Finding a graph's concepts in text (section 3.3)."""

from gumption.graph.store import Graph
from gumption.graph.words import STOP_WORDS, is_content, lemma, split_words

_LONGEST_PHRASE = 4


def _forms(word: str) -> list[str]:
    """A lemma can be the wrong one ("leaves", "leave"), so other readings are tried as well."""
    singulars = [word[:-3] + "f", word[:-3] + "fe"] if word.endswith("ves") else []
    return list(filter(is_content, dict.fromkeys([lemma(word), *singulars, word])))


def ground(graph: Graph, text: str) -> list[int]:
    """The concepts of `text`, in order of appearance.

    The longest phrase wins and takes its words with it. It neither starts nor ends on a stop word,
    and its last word may be inflected.
    """
    words = split_words(text)
    longest = min(_LONGEST_PHRASE, graph.longest_phrase)
    forms = {place: _forms(word) for place, word in enumerate(words) if is_content(word)}
    spans = {
        (first, last): [" ".join([*words[first:last], form]) for form in forms[last]]
        for first, word in enumerate(words)
        if word not in STOP_WORDS
        for last in range(first + longest - 1, first - 1, -1)
        if last in forms
    }
    known = graph.find([phrase for phrases in spans.values() for phrase in phrases])
    concepts, taken = [], -1
    for (first, last), phrases in spans.items():
        if first > taken and (found := [known[phrase] for phrase in phrases if phrase in known]):
            concepts += found
            taken = last
    return list(dict.fromkeys(concepts))
