"""Linear layers and what feeds them: low-rank updates, normalisation, GELU and dropout."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gumption.backbone.kernels.rows import GELU_CUBIC, GELU_LINEAR

Update = tuple[Tensor, Tensor]  # [rank, inputs] and [rank, outputs]


class Linear(nn.Module):
    """A linear layer over rows of float32, with no bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs

    def project(
        self,
        x: Tensor,
        before: nn.Module | None = None,
        update: Update | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        """The layer with all that stands around it, which a subclass may do in fewer passes."""
        x = before(x) if before else x
        y: Tensor = self(x)
        if update:
            y = y.addmm_(x @ update[0].T, update[1])
        return y if residual is None else residual + y

    def rows(self, outputs: Tensor) -> Tensor:
        """The float weights of a few outputs."""
        raise NotImplementedError


class FloatLinear(Linear):
    """It multiplies in `dtype`."""

    def __init__(self, weight: Tensor, dtype: torch.dtype, trainable: bool) -> None:
        super().__init__(weight.shape[1], weight.shape[0])
        self.dtype = dtype
        self.weight = nn.Parameter(weight.float() if trainable else weight.to(dtype), trainable)

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs.to(self.dtype), self.weight.to(self.dtype)).float()

    def rows(self, outputs: Tensor) -> Tensor:
        return self.weight[outputs].float()


class Norm(nn.Module):
    """Root-mean-square normalisation."""

    def __init__(self, weight: nn.Parameter, epsilon: float) -> None:
        super().__init__()
        self.weight, self.epsilon = weight, epsilon

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


class Lora(nn.Module):
    """Low-rank updates (Hu et al. 2022) for the linear layers in `shapes`. They start at zero."""

    def __init__(self, shapes: Mapping[str, tuple[int, int]], rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.ParameterDict(), nn.ParameterDict()
        for name, (inputs, outputs) in shapes.items():
            self.down[name] = torch.randn(rank, inputs) / math.sqrt(inputs)
            self.up[name] = torch.zeros(rank, outputs)

    def updates(self) -> dict[str, Update]:
        """The value of `Adapter.lora`."""
        return {name: (down, self.up[name]) for name, down in self.down.items()}


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = torch.addcmul(x.new_tensor(GELU_LINEAR), x, x, value=GELU_CUBIC).mul_(x).sigmoid_()
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        x, gate = ctx.saved_tensors
        slope = torch.addcmul(x.new_tensor(GELU_LINEAR), x, x, value=3 * GELU_CUBIC).mul_(x)
        return slope.addcmul_(slope, gate, value=-1).add_(1).mul_(gate).mul_(gradient)


class Gelu(nn.Module):
    """GELU's tanh form, written with a sigmoid: torch's own is several times slower on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu:
            return nn.functional.gelu(inputs, approximate="tanh")
        activated: Tensor = _Gelu.apply(inputs)  # type: ignore[no-untyped-call]
        return activated


class GatedGelu(Gelu):
    """GELU of each row's first half, times its second."""

    def forward(self, inputs: Tensor) -> Tensor:
        gate, value = inputs.chunk(2, 1)
        return super().forward(gate) * value


class Dropout(nn.Dropout):
    """Dropout that gets four decisions from each random number: on a CPU, drawing is the cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        words = input.new_empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (draws >= round(self.p * 2**16) - 2**15).view(torch.uint8).to(input.dtype)
        return input * kept.div_(1 - self.p)
