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
from gumption.explainer.routing import Extraction
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.words import content_lemmas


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


def choose_targets(example: Explained, recipe: ExplainerRecipe) -> list[str]:
    """What the generator learns to write: all explanations, or the `targets` most informative.

    A reference is informative if it adds concepts to the statement that the others add too.
    """
    texts = explanations(example)
    if recipe.targets:
        stated = content_lemmas(example.text)
        added = {text: content_lemmas(text) - stated for text in texts}

        def merit(text: str) -> tuple[bool, bool, float]:
            shared = sum(len(added[text] & added[other]) for other in texts)
            return text == example.preferred, bool(added[text]), shared / (1 + len(added[text]))

        texts = sorted(texts, key=merit, reverse=True)[: recipe.targets]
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
            sources.append(model.generator_input(reading, model.select(reading, found)))
            targets.append([encode(text) for text in choose_targets(example, recipe)])
    if generate:
        generation = model.backbone.target_losses(sources, targets, model.adapter()).mean()
    return Losses(generation, triple / len(batch), concept / len(batch))
