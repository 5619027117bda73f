"""The answerer's losses."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from gumption.answerer.model import Answerer
from gumption.answerer.queries import Query
from gumption.graph.words import content_lemmas

_SEED_EMPHASIS = 4.0


def answer_loss(model: Answerer, queries: Sequence[Query], answers: Sequence[int]) -> Tensor:
    """The loss on the right answers, and with `seed_weight` on the skills and the focus too."""
    if model.scores_texts(queries[0].form):
        right = [replace(q, choices=(q.choices[a],)) for q, a in zip(queries, answers, strict=True)]
        output = model.forward(right)
        loss = -output.logits.mean()
    else:
        output = model.forward(queries)
        wanted = torch.tensor(answers, device=model.device)
        loss = torch.nn.functional.cross_entropy(output.logits, wanted)
    weight = model.recipe.seed_weight
    if weight and output.skill_weights is not None:
        labels = model.skill_labels([query.text for query in queries])
        loss = loss + weight * skill_loss(output.skill_weights, labels)
    if weight and model.skills and output.encoded:
        states, layout = output.encoded  # detached, so that this loss cannot pull on the prefixes
        log_focus = layout.pack(model.skills.keyword_focus(states.detach(), layout))
        emphasis = [each for query in queries for each in _emphasis(model, query)]
        loss = loss - weight * log_focus @ log_focus.new_tensor(emphasis) / len(queries)
    return loss


def skill_loss(weights: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of the attention over skills against the pseudo-labels."""
    return -((weights + 1e-6).log() * labels / labels.sum(1, keepdim=True)).sum(1).mean()


def _emphasis(model: Answerer, query: Query) -> list[float]:
    """A distribution over the input and its end mark: most on seeds, some on content words."""
    weights: list[float] = []
    for word, length in zip(query.text.split(), query.word_lengths, strict=True):
        weight = _SEED_EMPHASIS if model.seeds.is_seed(word) else float(bool(content_lemmas(word)))
        weights += [weight * (place == 0) for place in range(length)]
    total = sum(weights) or 1
    return [weight / total for weight in weights] + [0] * (len(query.tokens) + 1 - len(weights))
