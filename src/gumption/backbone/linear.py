"""Float linear layers, low-rank updates, and faster forms of GELU and dropout."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn


class FloatLinear(nn.Module):
    """A linear layer that multiplies in `dtype`. Inputs and outputs are float32."""

    def __init__(self, weight: Tensor, dtype: torch.dtype, trainable: bool) -> None:
        super().__init__()
        self.dtype = dtype
        self.weight = nn.Parameter(weight.float() if trainable else weight.to(dtype), trainable)

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs.to(self.dtype), self.weight.to(self.dtype)).float()

    def rows(self, outputs: Tensor) -> Tensor:
        """The float weights of a few outputs."""
        return self.weight[outputs].float()


class Lora(nn.Module):
    """Low-rank updates (Hu et al. 2022) for the linear layers in `shapes`. They start at zero."""

    def __init__(self, shapes: Mapping[str, tuple[int, int]], rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.ParameterDict(), nn.ParameterDict()
        for name, (inputs, outputs) in shapes.items():
            self.down[name] = torch.randn(rank, inputs) / math.sqrt(inputs)
            self.up[name] = torch.zeros(rank, outputs)

    def updates(self) -> dict[str, tuple[Tensor, Tensor]]:
        """The value of `Adapter.lora`."""
        return {name: (down, self.up[name]) for name, down in self.down.items()}


_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = torch.addcmul(x.new_tensor(_LINEAR), x, x, value=_CUBIC).mul_(x).sigmoid_()
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        x, gate = ctx.saved_tensors
        slope = torch.addcmul(x.new_tensor(_LINEAR), x, x, value=3 * _CUBIC).mul_(x)
        return slope.addcmul_(slope, gate, value=-1).add_(1).mul_(gate).mul_(gradient)


class Gelu(nn.Module):
    """GELU's tanh form, written with a sigmoid: torch's own is several times slower on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        activated: Tensor = _Gelu.apply(inputs)  # type: ignore[no-untyped-call]
        return activated


class Dropout(nn.Dropout):
    """Dropout that gets four decisions from each random number: on a CPU, drawing is the cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        words = input.new_empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (draws >= round(self.p * 2**16) - 2**15).view(torch.uint8).to(input.dtype)
        return input * kept.div_(1 - self.p)
