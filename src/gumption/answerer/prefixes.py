"""General and dynamic prefixes (Eq. 4 to 6), for one stack of the backbone.

Shapes: B questions, P prefix length, H heads, D head size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gumption.answerer.recipe import FORMS, AnswererRecipe, Form
from gumption.answerer.steady import WideLinear
from gumption.backbone.t5_stack import Stack


class Prefixes(nn.Module):
    """There is a general prefix for each form of question, as the paper has one for each task.

    Weights are kept in units of `spread`, so that one learning rate suits every layer.
    """

    spread: Tensor

    def __init__(self, recipe: AnswererRecipe, stack: Stack, skill_width: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.shape = (len(stack.blocks), 2, stack.blocks[0].heads, stack.blocks[0].head_size)
        size = torch.Size(self.shape).numel()
        self.register_buffer("spread", torch.ones(*self.shape[:2], 1, 1))
        self.dropout = nn.Dropout(recipe.prefix_dropout)
        hidden = recipe.general_bottleneck if recipe.general_prefix else 0
        self.general = nn.ParameterDict(
            {form: torch.randn(recipe.general_prefix, hidden or size) for form in FORMS}
        )
        self.general_mlp = _mlp(hidden, hidden, size) if hidden else nn.Identity()
        if recipe.dynamic_prefix:
            self.dynamic_in = WideLinear(skill_width, recipe.dynamic_bottleneck)
            self.dynamic_out = WideLinear(recipe.dynamic_bottleneck, recipe.dynamic_prefix * size)

    @torch.no_grad()
    def start_from(self, examples: Sequence[Tensor]) -> None:
        """Start as real keys and values, [P or more, layers, 2, H, D] for each form.

        The dynamic prefix, which is nearest the text, starts as the last of them.
        """
        self.spread.copy_(torch.cat(list(examples)).std((0, 3, 4))[..., None, None] + 1e-6)
        scaled = [(each / self.spread).flatten(1) for each in examples]
        general, dynamic = self.recipe.general_prefix, self.recipe.dynamic_prefix
        for form, own in zip(FORMS, scaled, strict=True):
            self.general[form].copy_(own[len(own) - general - dynamic : len(own) - dynamic])
        if dynamic:
            self.dynamic_out.weight.zero_()
            self.dynamic_out.bias.copy_(torch.stack(scaled).mean(0)[-dynamic:].flatten())

    def general_prefix(self, form: Form) -> Tensor:
        """Eq. 4's prefix, shared by every question of a form."""
        return self._shaped(self.general_mlp(self.general[form])[None])

    def dynamic_prefix(self, dynamic_skills: Tensor) -> Tensor:
        """Eq. 5: a prefix for each question."""
        hidden = self.dynamic_in(dynamic_skills).tanh()
        if self.recipe.prompts:  # keep its steps as small as those of the general prefix
            hidden = hidden / hidden.shape[1]
        return self._shaped(self.dynamic_out(hidden).float())

    def _shaped(self, flat: Tensor) -> Tensor:
        """[B, ...] to the shape of `Adapter`'s prefixes."""
        prefix: Tensor = self.dropout(flat).view(len(flat), -1, *self.shape) * self.spread
        return prefix.permute(2, 0, 3, 4, 1, 5)

    def forward(self, form: Form, dynamic_skills: Tensor | None) -> list[Tensor]:
        """Eq. 6, with the dynamic prefix next to the text, as in the authors' code."""
        prefixes = [self.general_prefix(form)] if self.recipe.general_prefix else []
        if self.recipe.dynamic_prefix and dynamic_skills is not None:
            prefixes.append(self.dynamic_prefix(dynamic_skills))
        return prefixes


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))
