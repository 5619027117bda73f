"""From scores to bridge concepts and the paths to them (sections 3.5.2 and 3.5.3)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from gumption.explainer.extractor import Scores
from gumption.explainer.reader import Reading
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph import kernels
from gumption.graph.subgraph import Subgraph
from gumption.graph.words import content_lemmas
from gumption.results import BridgeConcept, Edge, Path

Floats = NDArray[np.float32]
_PATHS_SHOWN = 3


@dataclass(frozen=True)
class Extraction:
    """What the extractor made of one statement."""

    scores: Scores
    outward_scores: Floats  # Eq. 13, for each of the subgraph's outward triples
    probabilities: Floats  # Eq. 17, for each member
    active: NDArray[np.int64]  # the members that routing kept, likeliest first


@torch.no_grad()
def extract(subgraph: Subgraph, scores: Scores, recipe: ExplainerRecipe) -> Extraction:
    """Score the triples, route the paths, and rank the concepts that stay active."""
    outward_scores = scores.score_triples(subgraph, subgraph.outward).sigmoid().cpu().numpy()
    active = np.arange(subgraph.sources, len(subgraph.concepts))
    if recipe.path_routing:
        routed = route_paths(subgraph, outward_scores)[active]
        active = active[np.argsort(-routed, kind="stable")[: recipe.routed]]
    probabilities = scores.as_bridge.sigmoid().cpu().numpy()
    ranked = active[np.argsort(-probabilities[active], kind="stable")]
    return Extraction(scores, outward_scores, probabilities, ranked)


def route_paths(subgraph: Subgraph, outward_scores: Floats) -> NDArray[np.float64]:
    """Eq. 15 and 16: each member's mean score over its monotonic paths."""
    heads, tails = subgraph.heads[subgraph.outward], subgraph.tails[subgraph.outward]
    return kernels.mean_path_scores(heads, tails, outward_scores, subgraph.distances)


def own_bridges(reading: Reading, extraction: Extraction) -> list[int]:
    """The members that a user's own fact ties to a source concept, likeliest first."""
    subgraph = reading.subgraph
    first = slice(subgraph.offsets[subgraph.sources])
    members = np.unique(subgraph.tails[first][reading.graph.is_added(subgraph.edges[first])])
    members = members[members >= subgraph.sources]
    return list(members[np.argsort(-extraction.probabilities[members], kind="stable")])


def select_concepts(reading: Reading, ranked: Iterable[int], count: int) -> list[int]:
    """The top K2 of Eq. 17, less other forms of the statement's words or of an earlier pick."""
    stated = content_lemmas(reading.statement)
    picks: dict[frozenset[str], int] = {}
    for member in ranked:
        if len(picks) == count:
            break
        lemmas = content_lemmas(reading.concept(member))
        if not lemmas <= stated:
            picks.setdefault(lemmas, int(member))
    return list(picks.values())


def describe_bridges(
    reading: Reading, extraction: Extraction, members: Iterable[int]
) -> tuple[BridgeConcept, ...]:
    """Each member with its best paths, which all arrive by different facts."""
    subgraph, scores = reading.subgraph, extraction.outward_scores
    heads, tails = subgraph.heads[subgraph.outward], subgraph.tails[subgraph.outward]
    totals, last = kernels.best_arrivals(heads, tails, scores, len(subgraph.concepts))

    def path(step: int) -> Path:
        edges: list[Edge] = []
        while step >= 0:
            origin, stored = subgraph.concepts[heads[step]], subgraph.edges[subgraph.outward[step]]
            edges.insert(0, Edge(*reading.graph.fact(origin, stored), float(scores[step])))
            step = last[heads[step]]
        return Path(sum(edge.score for edge in edges) / len(edges), tuple(edges))

    def bridge(member: int) -> BridgeConcept:
        arrivals = np.flatnonzero(tails == member)
        added = reading.graph.is_added(subgraph.edges[subgraph.outward[arrivals]])
        order = np.lexsort([-totals[heads[arrivals]] - scores[arrivals], ~added])
        paths = tuple(map(path, arrivals[order[:_PATHS_SHOWN]]))
        probability = float(extraction.probabilities[member])
        return BridgeConcept(reading.concept(member), probability, paths)

    return tuple(map(bridge, members))
