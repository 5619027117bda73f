"""Retrieval written the plain way: the twin in the tests, and the rival in the benchmark."""

from collections import Counter
from typing import Any

import networkx as nx

from gumption.graph.relations import GROUPS, merge_table
from gumption.graph.store import Graph

Triple = tuple[int, int, int]  # head, merged relation, tail


def to_networkx(graph: Graph) -> Any:
    """The walkable edges, each with the merged relations of the facts between its two ends."""
    merged = merge_table(graph.relations, GROUPS, ["HasContext"])[graph.codes].tolist()
    neighbors, plain = graph.neighbors.tolist(), nx.DiGraph()
    for concept in range(len(graph)):
        plain.add_node(concept, has_content=bool(graph.has_content[concept]))
        for edge in range(graph.starts[concept], graph.starts[concept + 1]):
            if merged[edge] >= 0:
                plain.add_edge(concept, neighbors[edge])
                plain[concept][neighbors[edge]].setdefault("relations", []).append(merged[edge])
    return plain


def retrieve(
    plain: Any, sources: list[int], hops: int, breadth: int
) -> tuple[list[int], dict[int, int], list[Triple]]:
    """The members in order, their distances, and the triples among them."""
    members, visits, newest = dict.fromkeys(sources), Counter[int](), sources
    for _ in range(hops):
        visits.update(other for concept in newest for other in plain.neighbors(concept))
        unseen = [c for c in visits if c not in members and plain.nodes[c]["has_content"]]
        newest = sorted(unseen, key=lambda concept: (-visits[concept], concept))[:breadth]
        members.update(dict.fromkeys(newest))
    subgraph = plain.subgraph(members)
    layers = nx.bfs_layers(subgraph, sources)
    distances = {concept: depth for depth, layer in enumerate(layers) for concept in layer}
    edges = subgraph.edges(data="relations")
    triples = [(head, relation, tail) for head, tail, own in edges for relation in own]
    return list(members), distances, triples


def as_plain(subgraph: Any) -> tuple[list[int], dict[int, int], list[Triple]]:
    """One of our subgraphs, in the form that `retrieve` returns."""
    concepts = subgraph.concepts
    parts = concepts[subgraph.heads], subgraph.relations, concepts[subgraph.tails]
    return (
        concepts.tolist(),
        dict(zip(concepts.tolist(), subgraph.distances.tolist(), strict=True)),
        list(zip(*(part.tolist() for part in parts), strict=True)),
    )
