"""The pruned subgraph around a statement, and its distant labels (section 3.3)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gumption.graph.relations import GROUPS, merge_table
from gumption.graph.store import Graph

Indices = NDArray[np.int32]


@dataclass(frozen=True)
class Subgraph:
    """Members are numbered from 0, the source concepts first. Triples run in both directions."""

    concepts: Indices  # per member: its number in the graph
    distances: Indices  # per member: Eq. 9
    sources: int
    offsets: NDArray[np.int64]  # per member: where the triples that it heads begin
    heads: Indices  # per triple
    tails: Indices
    relations: Indices  # per triple: 2 * its group, + 1 if reversed
    edges: Indices  # per triple: its edge in the graph
    outward: Indices  # the triples on monotonic paths (section 3.5.2), nearest first

    def label_concepts(self, targets: Sequence[int]) -> NDArray[np.bool_]:
        """Eq. 3: the members among an explanation's concepts that are not source concepts."""
        wanted = np.array(targets, dtype=np.int32)
        labels: NDArray[np.bool_] = (self.concepts == wanted[:, None]).any(0) & (self.distances > 0)
        return labels

    def label_triples(self, bridges: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Eq. 14's positives: triples on a shortest path from each source to a bridge concept."""
        from gumption.graph import kernels

        goals = np.flatnonzero(bridges)
        return kernels.on_shortest_paths(self.offsets, self.tails, self.sources, goals)


class Retriever:
    """Retrieves subgraphs.

    With a `vocabulary`, it walks only those concepts, the sources, and those of a user's own facts.
    """

    def __init__(
        self,
        graph: Graph,
        hops: int = 3,
        breadth: int = 300,
        groups: Mapping[str, Sequence[str]] = GROUPS,
        skipped: Sequence[str] = ("HasContext",),
        vocabulary: Collection[str] | None = None,
    ) -> None:
        self.graph, self._hops, self._breadth = graph, hops, breadth
        self._merged = merge_table(graph.relations, groups, skipped)
        self._allowed = np.array(graph.has_content)
        if vocabulary is not None:
            listed = np.zeros(len(graph), bool)
            listed[list(graph.find(list(vocabulary)).values())] = True
            listed[graph.neighbors[graph.added]] = True
            self._allowed &= listed

    def retrieve(self, sources: Sequence[int]) -> Subgraph:
        """Expand distinct source concepts hop by hop, keeping the most visited neighbours."""
        from gumption.graph import kernels

        graph = self.graph
        arrays = graph.starts, graph.neighbors, graph.codes, self._merged
        origins = np.array(sources, dtype=np.int32)
        members = kernels.expand(
            *arrays, self._allowed, graph.added, origins, self._hops, self._breadth
        )
        offsets, tails, edges = kernels.induce(*arrays, members)
        numbers = np.arange(len(members), dtype=np.int32)
        distances, order = kernels.search(offsets, tails, numbers[: len(sources)])
        return Subgraph(
            concepts=members,
            distances=distances,
            sources=len(sources),
            offsets=offsets,
            heads=numbers.repeat(np.diff(offsets)),
            tails=tails,
            relations=self._merged.take(graph.codes.take(edges)),
            edges=edges,
            outward=kernels.outward(offsets, tails, distances, order),
        )
