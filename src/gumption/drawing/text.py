"""Results as lines for a terminal."""

from gumption.results import Answer, Check, Explanation, Failure, Path, Result

_SHOWN = 3


def describe(result: Result) -> str:
    """A readable account of a result."""
    if isinstance(result, Failure):
        lines = [f"error: {result.error}"]
    elif isinstance(result, Answer):
        lines = _answer(result)
    else:
        assert isinstance(result, Check)
        lines = _check(result) + (_explanation(result) if isinstance(result, Explanation) else [])
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """`text` with spaces for control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def walk(path: Path, end: str) -> list[str]:
    """The concepts on a path that ends at `end`, in the order walked."""
    concepts = [end]
    for edge in reversed(path.edges):
        concepts.insert(0, edge.head if edge.tail == concepts[0] else edge.tail)
    return concepts


def chain(path: Path, end: str) -> str:
    """A path that ends at the concept `end`, with each arrow from a fact's head to its tail."""
    text, *reached = walk(path, end)
    for edge, concept in zip(path.edges, reached, strict=True):
        arrow = f"-{edge.relation}->" if edge.tail == concept else f"<-{edge.relation}-"
        text += f" {arrow} {concept}"
    return text


def _check(check: Check) -> list[str]:
    lines = [check.statement, f"  {check.verdict} (plausibility {check.plausibility:.2f})"]
    if check.worst_sentence:
        lines.append(f"  Worst sentence: {check.worst_sentence}")
        lines += [f"    {s.plausibility:.2f} {s.verdict:8} {s.statement}" for s in check.sentences]
    return lines


def _explanation(result: Explanation) -> list[str]:
    if result.explanation is None:
        return ["  No objection. --force asks for an explanation all the same."]
    lines = [f"  Why: {result.explanation}"]
    if not result.bridge_concepts:
        return [*lines, f"  No path was found in the graph '{result.graph}'."]
    lines.append(f"  Bridge concepts, from the graph '{result.graph}':")
    for bridge in result.bridge_concepts:
        lines.append(f"    {bridge.concept} ({bridge.probability:.2f})")
        lines += [f"      {chain(path, bridge.concept)}" for path in bridge.paths]
    return lines


def _answer(answer: Answer) -> list[str]:
    def heaviest(weights: dict[str, float], count: int | None = _SHOWN) -> str:
        names = sorted(weights, key=weights.__getitem__, reverse=True)[:count]
        return ", ".join(f"{name} {weights[name]:.2f}" for name in names)

    rows = {
        "Answer": answer.answer,
        "Choices": heaviest(answer.probabilities, None),
        "Skills": heaviest(answer.skills),
        "Focus": heaviest({each.word: each.weight for each in answer.focus}),
    }
    return [answer.question, *(f"  {name + ':':8} {text}" for name, text in rows.items() if text)]
