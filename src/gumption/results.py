"""What Gumption returns. The command line prints these same objects."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Verdict = Literal["sensible", "unsure", "nonsense"]


@dataclass(frozen=True)
class Result:
    """`id` is the input's place among the inputs, counted from 1."""

    id: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        data = asdict(self)
        if not data.get("sentences", True):
            del data["sentences"], data["worst_sentence"]
        return data

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from gumption.drawing.cards import for_notebook

        return for_notebook(self)


@dataclass(frozen=True)
class Failure(Result):
    """An input among many that could not be processed."""

    error: str


@dataclass(frozen=True)
class Sentence:
    """One sentence's verdict. `plausibility` is the probability that it makes sense."""

    statement: str
    plausibility: float
    verdict: Verdict


@dataclass(frozen=True)
class Check(Result):
    """Text of several sentences takes its worst sentence's result and lists all in `sentences`."""

    statement: str
    plausibility: float
    verdict: Verdict
    sentences: tuple[Sentence, ...] = field(default=(), kw_only=True)
    worst_sentence: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Edge:
    """A fact exactly as the graph stores it, with its triple score (Eq. 13)."""

    head: str
    relation: str
    tail: str
    score: float


@dataclass(frozen=True)
class Path:
    """Facts in the order walked from a source concept. Each may be walked in either direction."""

    score: float
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class BridgeConcept:
    """A concept handed to the generator, with the best paths that reach it."""

    concept: str
    probability: float
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Explanation(Check):
    """`explanation` is None unless the verdict is nonsense or an explanation was forced."""

    explanation: str | None
    graph: str
    source_concepts: tuple[str, ...]
    bridge_concepts: tuple[BridgeConcept, ...]


@dataclass(frozen=True)
class Focus:
    """A word's share of the keyword focus."""

    word: str
    weight: float


@dataclass(frozen=True)
class Answer(Result):
    """`answer` is the choice with the highest of `probabilities`."""

    question: str
    answer: str
    probabilities: dict[str, float]
    skills: dict[str, float]
    focus: tuple[Focus, ...]
