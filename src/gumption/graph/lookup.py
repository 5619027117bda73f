"""A word's facts, and the paths between two words. It needs numpy alone, so it starts quickly."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gumption.errors import InputError
from gumption.graph.grounding import ground
from gumption.graph.relations import relation_key
from gumption.graph.store import Direction, Graph
from gumption.graph.words import split_words

MOST_CHARACTERS, MOST_HOPS, MOST_PATHS = 1000, 4, 1000
_ARTICLES = ("a", "an", "the", "to")
_ADDED_BONUS = 2.0**20  # ranks a user's facts above the graph's own

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Fact:
    """A fact as the graph stores it. `added` is whether it is one of the user's own."""

    head: str
    relation: str
    tail: str
    weight: float
    added: bool


@dataclass(frozen=True)
class FactPath:
    """Facts in the order walked, each in either direction. `weight` is their mean."""

    concepts: tuple[str, ...]
    weight: float
    facts: tuple[Fact, ...]


@dataclass(frozen=True)
class Lookup:
    """What was found in the graph named `graph`."""

    graph: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return asdict(self)


@dataclass(frozen=True)
class Neighbors(Lookup):
    """The first of the `total` facts about the concepts that a word names."""

    concepts: tuple[str, ...]
    total: int
    facts: tuple[Fact, ...]


@dataclass(frozen=True)
class Paths(Lookup):
    """The best paths from the concepts of one word to those of another."""

    start_concepts: tuple[str, ...]
    end_concepts: tuple[str, ...]
    paths: tuple[FactPath, ...]


def find_neighbors(
    graph: Graph, word: str, relations: str | Iterable[str], direction: Direction, limit: int
) -> Neighbors:
    """See `Graph.find_neighbors`."""
    if limit < 1:
        raise InputError(f"the limit must be at least 1, not {limit}")
    concepts, wanted = _concepts(graph, word), _wanted_codes(graph, relations, direction)
    found: dict[tuple[int, int, int], tuple[int, int]] = {}
    for concept in concepts:
        _, edges = _edges(graph, np.array([concept]), wanted)
        edges = edges[np.argsort(-_strengths(graph, edges), kind="stable")]
        others, codes = graph.neighbors[edges].tolist(), graph.codes[edges].tolist()
        for edge, other, code in zip(edges.tolist(), others, codes, strict=True):
            if (other, concept, code ^ 1) not in found:  # a fact between two forms of the word
                found[concept, other, code] = concept, edge
    facts = tuple(_fact(graph, *step) for step in list(found.values())[:limit])
    return Neighbors(graph.name, _names(graph, concepts), len(found), facts)


def find_paths(
    graph: Graph, start: str, end: str, relations: str | Iterable[str], hops: int, limit: int
) -> Paths:
    """See `Graph.find_paths`."""
    for name, value, most in (("hops", hops, MOST_HOPS), ("the limit", limit, MOST_PATHS)):
        if not 1 <= value <= most:
            raise InputError(f"{name} must be from 1 to {most}, not {value}")
    starts = _concepts(graph, start)
    ends = [concept for concept in _concepts(graph, end) if concept != starts[0]]
    if not ends:
        raise InputError(f"{start!r} and {end!r} are the same concept")
    starts = [concept for concept in starts if concept not in ends]
    walks = _walks(graph, starts, ends, _wanted_codes(graph, relations, "both"), hops)
    paths = []
    for concepts, edges in islice(walks, limit):
        facts = tuple(_fact(graph, *step) for step in zip(concepts, edges, strict=False))
        weight = round(sum(fact.weight for fact in facts) / len(facts), 6)
        paths.append(FactPath(_names(graph, concepts), weight, facts))
    return Paths(graph.name, _names(graph, starts), _names(graph, ends), tuple(paths))


def _concepts(graph: Graph, word: str) -> list[int]:
    """The concepts that are the whole of `word`: as typed first, then as grounding reads it."""
    if len(word) > MOST_CHARACTERS:
        raise InputError(f"a word has {len(word):,} characters; the limit is {MOST_CHARACTERS:,}")
    is_uri = word.startswith("/c/en/")
    name = (word.split("/")[3] if is_uri else word).replace("_", " ")
    concepts, parts = graph.spelt([name])[0], ground(graph, name)
    if not is_uri:
        words = split_words(name)
        length = len(words) - (len(words) > 1 and words[0] in _ARTICLES and not concepts)
        concepts += [part for part in parts if len(split_words(graph.concept(part))) == length]
    if not concepts:
        hint = f"; it has {', '.join(map(repr, _names(graph, parts[:5])))}" if parts else ""
        raise InputError(f"the graph '{graph.name}' has no concept {word!r}{hint}")
    return list(dict.fromkeys(concepts))


def _wanted_codes(
    graph: Graph, relations: str | Iterable[str], direction: Direction
) -> NDArray[np.bool_]:
    """Whether each edge code passes the filters."""
    sides = {"out": [True, False], "in": [False, True], "both": [True, True]}
    if direction not in sides:
        raise InputError(f"the direction must be 'out', 'in' or 'both', not {direction!r}")
    keys = [relation_key(relation) for relation in graph.relations]
    asked = [relations] if isinstance(relations, str) else list(relations)
    for relation in asked:
        if relation_key(relation) not in keys:
            raise InputError(
                f"the graph '{graph.name}' has no relation {relation!r}; "
                f"it has {', '.join(sorted(graph.relations))}"
            )
    wanted = set(map(relation_key, asked) if asked else keys)
    return np.array([key in wanted and side for key in keys for side in sides[direction]])


def _walks(
    graph: Graph, starts: list[int], ends: list[int], wanted: NDArray[np.bool_], hops: int
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The concepts and edges of each path without a loop: shortest first, then strongest.

    Two hubs have millions of paths, so this is an A* search that finds only those asked for.
    `best[n]` is each concept's greatest strength over a walk of n steps to an end.
    """
    best = [np.full(len(graph), -np.inf)]
    best[0][ends] = 0
    for length in range(1, hops + 1):
        if length > 1:
            origins, edges = _edges(graph, np.flatnonzero(best[-1] > -np.inf), wanted)
            totals = best[-1][origins] + _strengths(graph, edges)
            best.append(np.full(len(graph), -np.inf))
            np.maximum.at(best[-1], graph.neighbors[edges], totals)
            best[-1][starts + ends] = -np.inf
        # Ties go to the walk that is nearest its end, then to the rarer concept.
        heap: list[tuple[float, int, int, float, tuple[int, ...], tuple[int, ...]]]
        heap = [(-np.inf, length, place, 0, (start,), ()) for place, start in enumerate(starts)]
        while heap:
            _, left, _, total, concepts, walked = heapq.heappop(heap)
            if not left:
                yield concepts, walked
                continue
            edges, rest = np.arange(*graph.starts[concepts[-1] :][:2]), best[left - 1]
            edges = edges[wanted[graph.codes[edges]] & (rest[graph.neighbors[edges]] > -np.inf)]
            others, totals = graph.neighbors[edges].tolist(), total + _strengths(graph, edges)
            for edge, other, total in zip(edges.tolist(), others, totals.tolist(), strict=True):
                if other not in concepts:
                    rank = -total - float(rest[other]), left - 1, -other
                    heapq.heappush(heap, (*rank, total, (*concepts, other), (*walked, edge)))


def _edges(graph: Graph, concepts: Numbers, wanted: NDArray[np.bool_]) -> tuple[Numbers, Numbers]:
    """The origin and number of each wanted edge of `concepts`."""
    lasts = graph.starts[concepts + 1]
    counts = lasts - graph.starts[concepts]
    edges = np.arange(counts.sum()) + (lasts - counts.cumsum()).repeat(counts)
    kept = wanted[graph.codes[edges]]
    return concepts.repeat(counts)[kept], edges[kept]


def _strengths(graph: Graph, edges: Numbers) -> NDArray[np.float64]:
    return graph.is_added(edges) * _ADDED_BONUS + graph.weights[edges]


def _fact(graph: Graph, origin: int, edge: int) -> Fact:
    weight = float(str(graph.weights[edge]))  # 0.1 as it was typed, not 0.10000000149
    return Fact(*graph.fact(origin, edge), weight, bool(graph.is_added(edge)))


def _names(graph: Graph, concepts: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(graph.concept, concepts))
