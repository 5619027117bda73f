"""Adding a user's facts to a compiled graph, and taking blocked ones from it.

An edit is planned once and stored as a difference, so trying out a file of facts neither compiles
a large graph again nor copies it on disk. Concepts and relations keep their numbers.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gumption.errors import InputError
from gumption.graph.relations import SYMMETRIC, relation_key
from gumption.graph.store import Graph, Stored, concept_arrays, spelling
from gumption.storage import Format

EDIT = Format("graph edit", 1)
_SHOWN = 3

Row = tuple[str, str, str, float]  # relation, head, tail, weight
Triple = tuple[int, int, int]  # the numbers of a relation, a head and a tail


class _Numbering:
    """A graph's concepts and relations, then those that the added facts bring."""

    def __init__(self, graph: Graph, added: Sequence[Row], blocked: Sequence[Row]) -> None:
        names = list(dict.fromkeys(name for row in (*added, *blocked) for name in row[1:3]))
        self.concepts = dict(zip(names, graph.spelt(names), strict=True))
        self.relations = list(graph.relations)
        self._relations: dict[str, list[int]] = {}
        for number, relation in enumerate(self.relations):
            self._relations.setdefault(relation_key(relation), []).append(number)
        for relation in dict.fromkeys(row[0] for row in added):
            if relation_key(relation) not in self._relations:
                self._relations[relation_key(relation)] = [len(self.relations)]
                self.relations.append(relation)
        self.new_names: list[str] = []
        new: dict[str, list[int]] = {}
        for name in dict.fromkeys(name for row in added for name in row[1:3]):
            if not self.concepts[name] and spelling(name) not in new:
                new[spelling(name)] = [len(graph) + len(new)]
                self.new_names.append(name)
        for name in names:
            self.concepts[name] = self.concepts[name] or new.get(spelling(name), [])
        self._size = len(graph) + len(new)

    def triples(self, row: Row) -> list[Triple]:
        """Every way that a fact may be stored. The first is the one that grounding reaches."""
        relation, head, tail, _ = row
        ends = [(one, other) for one in self.concepts[head] for other in self.concepts[tail]]
        if relation in SYMMETRIC:
            ends += [(other, one) for one, other in ends]
        numbers = self._relations.get(relation_key(relation), [])
        return [(number, *pair) for number in numbers for pair in ends]

    def key(self, origins: Any, neighbors: Any, codes: Any) -> Any:
        """One number for each edge, which sorts as a graph's edges do."""
        return (origins * self._size + neighbors) * 2 * len(self.relations) + codes

    def edges(self, triples: Sequence[Triple]) -> NDArray[np.int64]:
        """Origins, neighbours and codes: each fact from its head, then each from its tail."""
        relations, heads, tails = np.array(triples, np.int64).reshape(-1, 3).T
        return np.hstack([[heads, tails, 2 * relations], [tails, heads, 2 * relations + 1]])


def plan_edit(graph: Graph, facts: Sequence[Path], block: Sequence[Path]) -> Stored:
    """The edges to remove and insert, and the new concepts. An added fact replaces its like."""
    from gumption.graph.facts import read_own_facts  # polars is slow to import

    added = [row for file in facts for row in read_own_facts(file)]
    blocked = {file: read_own_facts(file) for file in block}
    numbering = _Numbering(graph, added, [row for rows in blocked.values() for row in rows])
    origins = np.arange(len(graph)).repeat(np.diff(graph.starts))
    keys = numbering.key(origins, graph.neighbors, graph.codes)

    def stored(row: Row) -> set[Triple]:
        wanted = {(r, h, t): numbering.key(h, t, 2 * r) for r, h, t in numbering.triples(row)}
        return {
            triple for triple, key in wanted.items() if key in keys[keys.searchsorted(key) :][:1]
        }

    gone = {triple for row in added for triple in stored(row)}
    weights = {numbering.triples(row)[0]: row[3] for row in added}
    barred: set[Triple] = set()
    for file, rows in blocked.items():
        matches = {row: stored(row) | (weights.keys() & numbering.triples(row)) for row in rows}
        if missing := [row for row in rows if not matches[row]]:
            raise _unmatched(graph, file, missing)
        gone.update(*map(stored, rows))
        barred.update(*matches.values())
    kept = [triple for triple in weights if triple not in barred and triple[1] != triple[2]]

    removed = keys.searchsorted(numbering.key(*numbering.edges(sorted(gone))))
    edges = numbering.edges(kept)
    order = numbering.key(*edges).argsort()
    new_origins, neighbors, codes = edges = edges[:, order]
    arrays, longest_phrase = concept_arrays(numbering.new_names)
    arrays |= {
        "removed": removed,
        "removed_origins": origins[removed],
        "places": np.delete(keys, removed).searchsorted(numbering.key(*edges)),
        "origins": new_origins,
        "neighbors": neighbors,
        "codes": codes,
        "weights": np.tile([weights[triple] for triple in kept], 2)[order],
    }
    changes = Counter(relation for relation, _, _ in kept)
    changes.subtract(relation for relation, _, _ in gone)
    counts = {
        relation: graph.fact_counts.get(relation, 0) + changes[number]
        for number, relation in enumerate(numbering.relations)
    }
    longest_phrase = max(longest_phrase, graph.longest_phrase)
    return Stored({"relations": counts, "longest_phrase": longest_phrase}, arrays)


def apply_edit(graph: Graph, edit: Stored, checksum: str) -> Stored:
    """The edited graph, in memory."""
    old, new = graph.stored.arrays, edit.arrays
    size = len(graph) + len(new["has_content"])

    def splice(edges: NDArray[Any], inserted: Any) -> NDArray[Any]:
        return np.insert(np.delete(edges, new["removed"]), new["places"], inserted)

    degrees = np.bincount(new["origins"], minlength=size)
    degrees -= np.bincount(new["removed_origins"], minlength=size)
    degrees[: len(graph)] += np.diff(graph.starts)
    is_added = np.zeros(len(graph.codes), bool)
    is_added[graph.added] = True
    slots = old["hashes"].searchsorted(new["hashes"], side="right")
    arrays = {name: splice(old[name], new[name]) for name in ("neighbors", "codes", "weights")} | {
        "starts": np.append(0, degrees.cumsum()),
        "added": np.flatnonzero(splice(is_added, True)),
        "text": np.append(old["text"], new["text"]),
        "text_starts": np.append(old["text_starts"], new["text_starts"][1:] + len(old["text"])),
        "hashes": np.insert(old["hashes"], slots, new["hashes"]),
        "hashed": np.insert(old["hashed"], slots, new["hashed"] + len(graph)),
        "has_content": np.append(old["has_content"], new["has_content"]),
    }
    return Stored({"source_checksum": checksum, **edit.details}, arrays)


def _unmatched(graph: Graph, file: Path, rows: Sequence[Row]) -> InputError:
    """A slip in a blocked fact would leave the wrong fact in, so say what may have been meant."""

    def describe(row: Row) -> str:
        relation, head, tail, _ = row
        text = f"{head} -{relation}-> {tail}"
        try:
            paths = graph.find_paths(head, tail, hops=1, limit=_SHOWN).paths
        except InputError:
            return text
        near = [f"{f.head} -{f.relation}-> {f.tail}" for path in paths for f in path.facts]
        return f"{text} (it has {' and '.join(near)})" if near else text

    more = [f"and {len(rows) - _SHOWN:,} more"] if len(rows) > _SHOWN else []
    listed = ", ".join([*map(describe, rows[:_SHOWN]), *more])
    return InputError(f"{file} blocks what the graph '{graph.name}' does not have: {listed}")
