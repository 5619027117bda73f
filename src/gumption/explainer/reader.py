"""A graph as the explainer reads it: subgraphs whose concepts are tokens."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gumption.backbone.tokenizer import Tokenizer, Tokens
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.subgraph import Retriever, Subgraph

_CONCEPT_TOKENS = 8  # the extractor scores a longer concept by its start


@dataclass(frozen=True)
class Reading:
    """A statement with its subgraph. `concept_tokens` lie end to end, `concept_lengths` long."""

    statement: str
    tokens: Tokens
    graph: Graph
    subgraph: Subgraph
    concept_tokens: NDArray[np.int32]
    concept_lengths: NDArray[np.int64]

    def concept(self, member: int) -> str:
        """The name of a member of the subgraph."""
        return self.graph.concept(self.subgraph.concepts[member])

    @property
    def has_paths(self) -> bool:
        return len(self.subgraph.outward) > 0


class GraphReader:
    """Tokenizes each concept once, when it is first met."""

    def __init__(
        self,
        graph: Graph,
        recipe: ExplainerRecipe,
        tokenizer: Tokenizer,
        vocabulary: Collection[str] | None,
    ) -> None:
        self.graph, self._tokenizer = graph, tokenizer
        self._retriever = Retriever(
            graph, recipe.hops, recipe.breadth, recipe.relations, recipe.skipped_relations,
            vocabulary,
        )  # fmt: skip
        self._walks = recipe.concepts > 0
        self._tokens = np.zeros((len(graph), _CONCEPT_TOKENS), np.int32)
        self._lengths = np.zeros(len(graph), np.int64)

    def read(self, statement: str, tokens: Tokens) -> Reading:
        """Ground a statement and retrieve its subgraph."""
        subgraph = self._retriever.retrieve(ground(self.graph, statement) if self._walks else [])
        concepts = subgraph.concepts
        for concept in concepts[self._lengths[concepts] == 0]:
            spelled = self._tokenizer.encode(self.graph.concept(concept))[:_CONCEPT_TOKENS] or [0]
            self._tokens[concept, : len(spelled)] = spelled
            self._lengths[concept] = len(spelled)
        lengths = self._lengths[concepts]
        packed = self._tokens[concepts][np.arange(_CONCEPT_TOKENS) < lengths[:, None]]
        return Reading(statement, tokens, self.graph, subgraph, packed, lengths)
