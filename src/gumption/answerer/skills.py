"""Skill vectors, the dynamic skill and the keyword focus (sections 3.3 to 3.5).

Shapes: B questions, S skills, H heads, L tokens, D skill width, W backbone width.
"""

import torch
from torch import Tensor, nn

from gumption.answerer.recipe import AnswererRecipe
from gumption.answerer.steady import WideLinear, widened
from gumption.backbone.layout import Layout
from gumption.errors import InputError


class Skills(nn.Module):
    """Everything that works on the skill vectors."""

    means: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(
        self, recipe: AnswererRecipe, skills: int, sentence_width: int, backbone_width: int
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.width = width = recipe.skill_width or sentence_width
        if width % recipe.skill_heads:
            raise InputError(f"skill_heads must divide the skill vectors' width, which is {width}")
        self.register_buffer("means", torch.zeros(skills, sentence_width))
        self.register_buffer("centre", torch.zeros(sentence_width))
        self.register_buffer("spread", torch.ones(()))
        self.narrow = WideLinear(sentence_width, width) if recipe.skill_width else nn.Identity()
        self.attention = nn.Parameter(torch.eye(width).repeat(4, 1, 1))  # query, key, value, out
        self.focus = WideLinear(width, backbone_width)

    def fit(self, sentences: Tensor, labels: Tensor) -> None:
        """Eq. 2: a skill's vector is the mean of its questions'. One with none takes all."""
        counts, overall = labels.sum(0)[:, None], sentences.mean(0)
        self.means.copy_(torch.where(counts > 0, labels.T @ sentences / counts, overall))
        if self.recipe.skill_width:
            self.centre.copy_(overall)
            self.spread.copy_((sentences - overall).std().clamp_min(1e-6))

    def _narrowed(self, sentences: Tensor) -> Tensor:
        narrowed: Tensor = self.narrow((widened(sentences) - self.centre) / self.spread)
        return narrowed

    def dynamic_skill(self, sentences: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3: each question's mix of the skills, [B, D], and the heads' mean weights, [B, S]."""
        query, key, value, out = widened(self.attention)
        skills, heads = self._narrowed(self.means), (self.recipe.skill_heads, -1)
        queries = (self._narrowed(sentences) @ query).unflatten(1, heads)
        keys, values = (skills @ key).unflatten(1, heads), (skills @ value).unflatten(1, heads)
        scores = torch.einsum("bhd,shd->bhs", queries, keys) / self.recipe.skill_temperature
        weights = scores.softmax(2)
        mixed = torch.einsum("bhs,shd->bhd", weights, values).flatten(1) @ out
        return mixed, weights.mean(1).float()

    def keyword_focus(self, states: Tensor, layout: Layout) -> Tensor:
        """Eq. 7 and 8: the log of each token's weight b, [B, L], from packed states.

        The mean of the heads' scores is one dot product, and the keys' projection is absorbed by
        the skills', which leaves the heads only their scale.
        """
        heads, width = self.recipe.focus_heads, states.shape[1]
        keys = nn.functional.layer_norm(widened(states), (width,))  # T5's own states are tiny
        similarity = keys @ self.focus(self._narrowed(self.means)).T
        strongest: Tensor = similarity.amax(1) / (heads * (width / heads) ** 0.5)
        return (layout.pad(strongest) + layout.mask()).log_softmax(1).float()
