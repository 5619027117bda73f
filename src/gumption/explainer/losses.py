"""The explainer's joint loss (section 3.7), and the targets that it is taken on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gumption.data.examples import Explained
from gumption.data.text import tidy
from gumption.explainer.model import Explainer
from gumption.explainer.reader import Reading
from gumption.explainer.recipe import ExplainerRecipe
from gumption.explainer.routing import Extraction, select_concepts
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.words import content_lemmas, split_words

_SMOOTHING = 4  # keeps the shortest explanation from always being the most typical


@dataclass(frozen=True)
class Losses:
    """Means over a batch of the terms of Eq. 21."""

    generation: Tensor
    triple: Tensor
    concept: Tensor

    def total(self, recipe: ExplainerRecipe) -> Tensor:
        """Eq. 21."""
        extraction = recipe.triple_weight * self.triple + recipe.concept_weight * self.concept
        return self.generation + extraction


def explanations(example: Explained) -> list[str]:
    """Every explanation of an example."""
    return [example.preferred, *example.references] if example.preferred else [*example.references]


def _ngrams(text: str) -> set[tuple[str, ...]]:
    words = split_words(text)
    return {tuple(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1)}


def choose_targets(example: Explained, recipe: ExplainerRecipe) -> list[str]:
    """What the generator learns to write: all explanations, or the `targets` most informative.

    After the preferred one come those that add a concept which another adds too, and are worded
    most like the others. Echoes come last.
    """
    texts = explanations(example)
    if recipe.targets:
        stated = content_lemmas(example.text)
        added = [content_lemmas(text) - stated for text in texts]
        grams = [_ngrams(text) for text in texts]

        def merit(index: int) -> tuple[bool, bool, bool, float]:
            others = [other for other in range(len(texts)) if other != index]
            seconded = any(added[index] & added[other] for other in others)
            shared = grams[index] & set().union(*(grams[other] for other in others))
            likeness = len(shared) / (len(grams[index]) + _SMOOTHING)
            return bool(added[index]), texts[index] == example.preferred, seconded, likeness

        ranked = sorted(range(len(texts)), key=merit, reverse=True)
        texts = [texts[index] for index in ranked[: recipe.targets]]
    return [tidy(text) for text in texts] if recipe.tidy else texts


def extraction_losses(
    reading: Reading, extraction: Extraction, texts: Sequence[str]
) -> tuple[Tensor, Tensor]:
    """Eq. 14 and 18, averaged over the explanations, which is one loss on their mean labels."""
    subgraph, scores = reading.subgraph, extraction.scores
    bridges = [subgraph.label_concepts(ground(reading.graph, text)) for text in texts]
    triples = [subgraph.label_triples(labels) for labels in bridges]

    def loss(logits: Tensor, labels: Sequence[np.ndarray]) -> Tensor:
        wanted = torch.from_numpy(np.mean(labels, 0, dtype=np.float32)).to(logits.device)
        return binary_cross_entropy_with_logits(logits, wanted, reduction="sum")

    active = extraction.active
    return (
        loss(scores.score_triples(subgraph, slice(None)), triples),
        loss(scores.as_bridge[torch.from_numpy(active)], [labels[active] for labels in bridges]),
    )


def joint_loss(
    model: Explainer, batch: Sequence[tuple[Explained, Graph]], *, generate: bool = True
) -> Losses:
    """The losses of some statements, each on its own graph. `generate=False` skips Eq. 20."""
    recipe, encode = model.recipe, model.backbone.tokenizer.encode
    readings = [model.read(example.text, graph) for example, graph in batch]
    generation = triple = concept = torch.zeros((), device=model.device)
    sources, targets = [], []
    for (example, _), reading, found in zip(batch, readings, model.extract(readings), strict=True):
        if found:
            of_triples, of_concepts = extraction_losses(reading, found, explanations(example))
            triple, concept = triple + of_triples, concept + of_concepts
        if generate:
            picks = model.select(reading, found)
            # The extractor does better on what it has seen than it will later. Its runners-up
            # keep the generator from trusting it too far.
            if found and model.training and torch.rand(()) < recipe.concept_noise:
                picks = select_concepts(reading, found.active[2 * len(picks) :], len(picks))
            sources.append(model.generator_input(reading, picks))
            targets.append([encode(text) for text in choose_targets(example, recipe)])
    if generate:
        losses = model.backbone.target_losses(sources, targets, model.adapter())
        generation = losses @ losses.new_tensor([1 / len(own) for own in targets for _ in own])
    return Losses(generation / len(batch), triple / len(batch), concept / len(batch))
