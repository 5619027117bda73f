"""A head start for the extractor: which concepts go with which statements, with no graph.

Learning this takes many epochs, and one without subgraphs costs a fiftieth of one with them.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gumption.data.examples import Explained
from gumption.explainer.losses import explanations
from gumption.explainer.model import Explainer
from gumption.graph.words import content_lemmas
from gumption.training.loop import Figures, Stage
from gumption.training.order import shuffled_batches

_CONCEPTS = 2000
_BATCH = 64
_RATE = 4e-3


class WarmStart:
    """Eq. 18's loss over the commonest words of the training explanations."""

    def __init__(self, model: Explainer, train: Sequence[Explained], held: Sequence[Explained]):
        self.model, self.trained_on, self.examples = model, len(train), [*train, *held]
        self.stated = [content_lemmas(example.text) for example in self.examples]
        self.used = [list(map(content_lemmas, explanations(e))) for e in self.examples]
        counts = Counter(
            w for own in self.used[: len(train)] for words in own for w in sorted(words)
        )
        self.columns = {
            word: index for index, (word, _) in enumerate(counts.most_common(_CONCEPTS))
        }
        self.concepts = [model.backbone.tokenizer.encode(word) for word in self.columns]

    def stage(self) -> Stage:
        recipe = self.model.recipe
        batches = shuffled_batches(self.trained_on, recipe.warm_start_epochs, _BATCH, recipe.seed)

        def validate() -> tuple[float, Figures]:
            loss = self._loss(range(self.trained_on, len(self.examples))).item()
            return -loss, {"loss": loss}

        return Stage(
            "warm-start",
            batches,
            [(list(self.model.extractor.parameters()), _RATE)],
            lambda batch: self._loss([index for _, index in batch]),
            validate,
        )

    @cached_property
    def _pooled(self) -> Tensor:
        """Every statement's vector. It draws no random number, so a resumed run is unchanged."""
        model, training = self.model, self.model.training
        tokens = [model.tokens(example.text) for example in self.examples]
        model.eval()
        with torch.no_grad():
            batches = (tokens[start : start + _BATCH] for start in range(0, len(tokens), _BATCH))
            encoded = (model.extractor.encode(batch, model.backbone) for batch in batches)
            pooled = torch.cat([model.extractor.pool(states) for states in encoded])
        model.train(training)
        return pooled

    def _loss(self, indices: Sequence[int]) -> Tensor:
        model, columns = self.model, self.columns
        logits = model.extractor.associate(
            self._pooled[list(indices)], self.concepts, model.backbone
        )
        wanted, counted = torch.zeros(logits.shape), torch.ones(logits.shape)
        for row, index in enumerate(indices):
            counted[row, [columns[w] for w in self.stated[index] if w in columns]] = 0
            for words in self.used[index]:
                wanted[row, [columns[w] for w in words if w in columns]] += 1 / len(
                    self.used[index]
                )
        total = binary_cross_entropy_with_logits(
            logits, wanted.to(model.device), counted.to(model.device), reduction="sum"
        )
        return total / len(indices)
