"""Results as HTML, for the page and for notebooks. `cards.css` styles them."""

import math
import re
import string
from collections.abc import Iterable, Mapping
from importlib.resources import files

from gumption.drawing.markup import Markup, tag
from gumption.drawing.paths import draw_paths
from gumption.drawing.phrases import SKILLS, percent
from gumption.graph.words import content_lemmas, is_content, split_words
from gumption.results import Answer, BridgeConcept, Check, Explanation, Failure, Result

_VERDICTS = {"sensible": "Makes sense", "unsure": "Not sure", "nonsense": "Does not make sense"}
_SHADES = 4


def stylesheet() -> str:
    return files("gumption.drawing").joinpath("cards.css").read_text(encoding="utf-8")


def for_notebook(result: Result) -> str:
    """A card that brings its own styles."""
    return tag("style", "", Markup(stylesheet())) + card(result)


def card(result: Result) -> Markup:
    """A result, for someone who knows nothing of how it was reached."""
    if isinstance(result, Failure):
        parts = [tag("p", "g-failure", result.error)]
    elif isinstance(result, Answer):
        parts = _answer(result)
    else:
        assert isinstance(result, Check)
        parts = _check(result) + (_explanation(result) if isinstance(result, Explanation) else [])
    # Notebooks would otherwise typeset whatever stands between two dollar signs.
    return tag("article", "gumption tex2jax_ignore mathjax_ignore", *parts)


def _check(check: Check) -> list[Markup]:
    verdict = tag(
        "header", f"g-verdict g-{check.verdict}",
        tag("strong", "g-badge", _VERDICTS[check.verdict]),
        tag("span", "g-gauge", _bar(check.plausibility), _plausibility(check.plausibility)),
    )  # fmt: skip
    sources = check.source_concepts if isinstance(check, Explanation) else ()
    said = tag("p", "g-said", *_marked(check.worst_sentence or check.statement, sources, "source"))
    if not check.sentences:
        return [verdict, said]
    rows = (
        tag("li", f"g-{each.verdict}", tag("b", "", percent(each.plausibility)), each.statement)
        for each in check.sentences
    )
    note = _note(f"That is the least plausible of {len(check.sentences):,} sentences:")
    return [verdict, said, note, tag("ol", "g-sentences", *rows)]


def _plausibility(share: float) -> Markup:
    return tag("span", "", tag("b", "", percent(share)), " plausible")


def _explanation(result: Explanation) -> list[Markup]:
    if result.explanation is None:
        return [_note("Only a statement that does not make sense is explained, unless you ask.")]
    bridges = result.bridge_concepts
    why = _section(
        "Why" if result.verdict == "nonsense" else "If it were wrong, this might be why",
        tag("p", "g-said", *_marked(result.explanation, [b.concept for b in bridges], "bridge")),
    )
    if not bridges:
        none = f"No path was found in the graph “{result.graph}”, so this rests on the model alone."
        return [why, _note(none)]
    how = tag(
        "p", "g-note",
        "The model started from ", tag("mark", "g-source", "the statement's words"),
        f" and followed facts in the graph “{result.graph}” to ",
        tag("mark", "g-bridge", "bridge concepts"),
        ": ideas that link the statement to its explanation. Read each fact along its arrow. "
        "The heavier the line, the more relevant the model found it.",
    )  # fmt: skip
    caveat = _note("A path shows why a concept was considered. It is not a proof.")
    return [why, _section("How it got there", how, *map(_figure, bridges), caveat)]


def _figure(bridge: BridgeConcept) -> Markup:
    chance = f" · {percent(bridge.probability)} likely to belong in the explanation"
    caption = tag("figcaption", "", tag("b", "", bridge.concept), tag("span", "", chance))
    drawings = [draw_paths(bridge, downwards) for downwards in (False, True) if bridge.paths]
    return tag("figure", "", caption, *drawings)


def _marked(text: str, concepts: Iterable[str], kind: str) -> list[str]:
    """`text`, with each word that is a form of a word of `concepts` highlighted."""
    wanted = {word for concept in concepts for word in split_words(concept) if is_content(word)}
    if not wanted:
        return [text]
    return [
        tag("mark", f"g-{kind}", piece)
        if wanted & {*split_words(piece), *content_lemmas(piece)}
        else piece
        for piece in re.split(r"([^\w'’]+)", text)
    ]


def _answer(answer: Answer) -> list[Markup]:
    parts = [
        tag("p", "g-said", *_in_focus(answer)),
        _note("The stronger a word's colour, the more the model focused on it.")
        if answer.focus
        else Markup(),
        _section("Answer", tag("p", "g-said", tag("b", "", answer.answer))),
    ]
    columns = [_section("How likely each choice is", _bars(answer.probabilities, {}))]
    if answer.skills:
        columns.append(_section("Kinds of reasoning it drew on", _bars(answer.skills, SKILLS)))
    return [*parts, tag("div", "g-columns", *columns)]


def _in_focus(answer: Answer) -> Iterable[str]:
    weights = {each.word: each.weight for each in answer.focus}
    heaviest = max(weights.values(), default=0)
    for piece in re.split(r"(\s+)", answer.question):
        word = piece.strip(string.punctuation + "“”‘’")
        if weight := weights.get(word):
            before, _, after = piece.partition(word)
            shade = math.floor(_SHADES * weight / heaviest + 0.5)
            title = f"{percent(weight)} of the focus"
            yield from (before, tag("mark", f"g-focus g-shade{shade}", word, title=title), after)
        else:
            yield piece


def _bars(shares: Mapping[str, float], hints: Mapping[str, str]) -> Markup:
    rows = (
        tag(
            "li", "",
            tag("span", "", name, " ", tag("small", "", hints.get(name, ""))),
            tag("b", "", percent(shares[name])),
            _bar(shares[name]),
        )
        for name in sorted(shares, key=shares.__getitem__, reverse=True)
    )  # fmt: skip
    return tag("ol", "g-bars", *rows)


def _bar(share: float) -> Markup:
    filled = tag("rect", width=f"{share:.1%}", height="100%")
    return tag("svg", "g-bar", filled, aria_hidden="true")


def _section(heading: str, *parts: Markup) -> Markup:
    return tag("section", "", tag("h2", "", heading), *parts)


def _note(text: str) -> Markup:
    return tag("p", "g-note", text)
