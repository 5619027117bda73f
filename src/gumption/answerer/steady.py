"""Float arithmetic whose result for a row does not depend on the rows beside it.

A float32 product's last bits vary with the batch's shape, and int8 rounding in the backbone blows
such a difference up. So at inference, the little that feeds the backbone is computed in float64.
"""

import torch
from torch import Tensor, nn


def widened(x: Tensor) -> Tensor:
    return x.double() if x.is_cpu and not torch.is_grad_enabled() else x


class WideLinear(nn.Linear):
    """It computes in the type of its input."""

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, self.weight.to(input), self.bias.to(input))
