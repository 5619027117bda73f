"""Concept representations and their scores (sections 3.4 and 3.5 of Ji et al. 2020).

Shapes: B statements, N statement tokens, C concepts, T concept tokens, R relations, D width.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from gumption.backbone.protocol import Backbone
from gumption.backbone.tokenizer import Tokens
from gumption.explainer.reader import Reading
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph.subgraph import Indices, Subgraph

_WALK_WIDTH = 32


@dataclass(frozen=True)
class Scores:
    """One statement's logits. Eq. 13 is linear in the triple, so it splits into three sums."""

    as_head: Tensor  # [C]
    as_tail: Tensor  # [C]
    of_relation: Tensor  # [R]
    as_bridge: Tensor  # [C], the logit of Eq. 17

    def score_triples(self, subgraph: Subgraph, triples: Indices | slice) -> Tensor:
        """The logits of Eq. 13 for some of the subgraph's triples."""

        def gather(values: Tensor, indices: Indices) -> Tensor:
            return values.gather(0, torch.from_numpy(indices[triples]).to(values.device).long())

        return (
            gather(self.as_head, subgraph.heads)
            + gather(self.of_relation, subgraph.relations)
            + gather(self.as_tail, subgraph.tails)
        )


class Extractor(nn.Module):
    """Scores every concept and triple of a subgraph against its statement."""

    def __init__(self, recipe: ExplainerRecipe, backbone_width: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.width = width = recipe.width or backbone_width
        narrow = nn.Linear if recipe.width else nn.Identity
        self.narrow_tokens = narrow(backbone_width, width)
        self.narrow_states = narrow(backbone_width, width)
        self.dropout = nn.Dropout(recipe.dropout)
        self.similarity = nn.Parameter(torch.zeros(3, width))
        relations = 2 * len(recipe.relations)
        self.walks = nn.Sequential(
            nn.Linear(relations + 4, _WALK_WIDTH), nn.ReLU(), nn.Linear(_WALK_WIDTH, 3)
        )
        # The mlp of Eq. 8, in units of 1/√D. It starts by passing the plain tokens through, and
        # with no noise from the context if a warm start is to come first.
        context = torch.randn(width, 3 * width * recipe.context_embedding)
        context *= 0 if recipe.warm_start_epochs else 0.3
        self.text = nn.Parameter(torch.cat([torch.eye(width) * width**0.5, context], 1))
        self.distance = nn.Parameter(torch.randn(recipe.hops + 1, width))
        self.relation = nn.Parameter(torch.randn(relations, width))
        # W2 and W3 side by side: text and distance parts for head, tail and bridge, then relation.
        self.query = nn.Linear(backbone_width, 7 * width)
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.query.bias)
        self.prior = nn.Parameter(torch.tensor([0.0, -6.0, -6.0]))  # positives are rare

    def encode(self, statements: Sequence[Tokens], backbone: Backbone) -> list[Tensor]:
        """Eq. 4 and 5: each statement's states, [N, backbone width]."""
        return [
            _normalized(each) for each in backbone.encode(statements, self.recipe.encoder_layers)
        ]

    def pool(self, states: Sequence[Tensor]) -> Tensor:
        """Eq. 12: one vector for each statement."""
        reduce = torch.amax if self.recipe.pooling == "max" else torch.mean
        return torch.stack([reduce(each, 0) for each in states])

    def queries(self, pooled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """W2·h_x and W3·h_x, folded into what they multiply, so that no triple needs a vector.

        Returns weights for Eq. 8's pooled parts, [B, 3, parts · D], and the scores of each
        distance, [B, hops + 1, 3], and relation, [B, R]. The three are head, tail and bridge.
        """
        queries = self.query(self.dropout(pooled)).unflatten(1, (7, -1)) * self.width**-0.5
        by_text, by_distance, by_relation = queries.split([3, 3, 1], 1)
        return (
            by_text @ self.text * self.width**-0.5,
            (by_distance @ self.distance.T).transpose(1, 2),
            by_relation[:, 0] @ self.relation.T,
        )

    def embed(self, tokens: NDArray[np.int32], backbone: Backbone) -> Tensor:
        """Eq. 6, for any tokens: [T, D]."""
        embedded: Tensor = self.narrow_tokens(_normalized(backbone.embed(self._tensor(tokens))))
        return embedded

    def forward(self, readings: Sequence[Reading], backbone: Backbone) -> list[Scores]:
        encoded = self.encode([each.tokens for each in readings], backbone)
        states = self.narrow_states(torch.cat(encoded)).split([len(each) for each in encoded])
        distinct, places = np.unique(
            np.concatenate([each.concept_tokens for each in readings]), return_inverse=True
        )
        table = self.embed(distinct, backbone).index_select(0, self._tensor(places))
        tokens = table.split([len(each.concept_tokens) for each in readings])
        queries = (each.unbind() for each in self.queries(self.pool(encoded)))
        return list(map(self._score, readings, tokens, states, *queries))

    def _score(
        self,
        reading: Reading,
        tokens: Tensor,
        states: Tensor,
        by_part: Tensor,
        of_distance: Tensor,
        of_relation: Tensor,
    ) -> Scores:
        lengths = self._tensor(reading.concept_lengths)
        parts = [tokens]
        if self.recipe.context_embedding:
            parts += self.bi_attention(tokens, states, lengths)
        logits = self.prior + self.text_scores(parts, lengths, by_part)
        if self.recipe.distance_embedding:  # Eq. 9 and 10
            logits = logits + of_distance.index_select(0, self._tensor(reading.subgraph.distances))
        if self.recipe.walk_features:
            features = walk_features(reading.subgraph, len(self.relation))
            logits = logits + self.walks(self._tensor(features))
        as_head, as_tail, as_bridge = logits.unbind(1)
        return Scores(as_head, as_tail, of_relation, as_bridge)

    def text_scores(self, parts: Sequence[Tensor], lengths: Tensor, queries: Tensor) -> Tensor:
        """Eq. 8 times Q folded queries, [C, Q]: `parts` are [T, D], pooled within each concept."""
        pairs = list(zip(parts, queries.split(self.width, 1)[: len(parts)], strict=True))
        by_token = torch.stack([part @ query.T for part, query in pairs]).sum(0)
        every, starts = torch.arange(len(by_token)).to(lengths), lengths.cumsum(0) - lengths
        # A mean is linear, so the few scores are pooled and not the vectors.
        scores = functional.embedding_bag(every, by_token, starts, mode="mean")
        if self.recipe.pooling == "mean":
            return scores
        # A maximum differs from that only for the few concepts of several tokens.
        long = (lengths > 1).nonzero()[:, 0]
        places = starts[long, None] + every[: int(lengths.max())].minimum(lengths[long, None] - 1)
        maxima = [functional.embedding(places, part).amax(1) @ query.T for part, query in pairs]
        return scores.index_copy(0, long, torch.stack(maxima).sum(0))

    def associate(self, pooled: Tensor, concepts: Sequence[Tokens], backbone: Backbone) -> Tensor:
        """Eq. 17's logits, [B, C], from the concepts' own tokens alone, with no graph."""
        tokens = self.embed(np.concatenate(concepts, dtype=np.int32), backbone)
        lengths = self._tensor(np.array([len(concept) for concept in concepts]))
        return self.prior[2] + self.text_scores([tokens], lengths, self.queries(pooled)[0][:, 2]).T

    def bi_attention(self, tokens: Tensor, states: Tensor, lengths: Tensor) -> list[Tensor]:
        """Eq. 7, after Seo et al. 2016: three [T, D] views of each concept token in context."""
        of_token, of_state, of_both = self.similarity
        keys = states * (of_both + self.width**-0.5) + of_token
        similarity = torch.addmm(states @ of_state, tokens, keys.T)  # [T, N]
        attended = similarity.softmax(1) @ states
        # The statement attends to each concept's own tokens: a softmax within each concept.
        owners = torch.repeat_interleave(lengths)
        weights = similarity.amax(1, keepdim=True).clamp(-30, 30).exp()
        totals = weights.new_zeros(len(lengths), 1).index_add_(0, owners, weights)
        shares = weights / totals.index_select(0, owners)
        summary = tokens.new_zeros(len(lengths), self.width).index_add_(0, owners, shares * tokens)
        return [attended, tokens * attended, tokens * summary.index_select(0, owners)]

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.prior.device)


def _normalized(vectors: Tensor) -> Tensor:
    return functional.layer_norm(vectors.float(), vectors.shape[-1:])


def walk_features(subgraph: Subgraph, relations: int) -> NDArray[np.float32]:
    """Per member: its relations to the sources, its degree, and where short random walks end.

    These are not in the paper. They let a fact count for a concept that training never saw.
    """
    members, first = len(subgraph.concepts), slice(subgraph.offsets[subgraph.sources])
    degrees = np.diff(subgraph.offsets).clip(1)
    near = subgraph.tails[first]
    one_step = np.bincount(near, 1 / degrees[subgraph.heads[first]], members)
    two_steps = np.bincount(subgraph.tails, (one_step / degrees).repeat(np.diff(subgraph.offsets)))
    features = np.zeros((members, relations + 4), np.float32)
    features[near, subgraph.relations[first]] = 1
    measures = np.bincount(near, minlength=members), degrees / 20, 100 * one_step, 300 * two_steps
    for column, measure in enumerate(measures, relations):
        features[: len(measure), column] = np.log1p(measure)
    return features
