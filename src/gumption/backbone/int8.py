"""Frozen int8 linear layers. The only file that calls oneDNN's operators, which are not public."""

from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn


def _quantize_rows(values: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """`values * columns` as int8 with a scale per row, so that no row depends on its neighbours."""
    values = values * columns
    largest = torch.maximum(values.amax(1, keepdim=True), values.amin(1, keepdim=True).neg_())
    scale = largest.clamp_min_(1e-30).div_(127)
    return values.div_(scale).round_().to(torch.int8), scale


def quantize(weight: Tensor, input_peaks: Tensor) -> dict[str, Tensor]:
    """The arguments of an `Int8Linear`, given the largest value seen in each of its inputs.

    A few of T5's channels are far larger than the rest and would use up the int8 range. As in
    SmoothQuant (Xiao et al. 2023), they are damped in the input and raised in the weights.
    """
    peaks = input_peaks.clamp_min(input_peaks.median()).clamp_min(1e-3)
    boost = (peaks / weight.abs().amax(0).clamp_min(1e-3)).sqrt()
    quantized, scale = _quantize_rows(weight, boost)
    return {"weight": quantized, "scale": scale[:, 0], "damping": 1 / boost}


class _Matrix:
    """An int8 matrix, [outputs, inputs], in the order that the CPU reads fastest."""

    def __init__(self, weight: Tensor, input_scale: Tensor, output_scale: Tensor) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(weight.contiguous(), None)
        self._input_scale, self._scale = input_scale, output_scale.clone()
        self._zero = torch.zeros(1, dtype=torch.long)

    def multiply(self, inputs: Tensor) -> Tensor:
        signed, scale = _quantize_rows(inputs, self._input_scale)
        # oneDNN is fast only on unsigned inputs: flipping the sign bit adds 128.
        unsigned = signed.contiguous().view(torch.uint8).bitwise_xor_(128)
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            unsigned, 1.0, 128, self._packed, self._scale, self._zero,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product.mul_(scale)


class _Multiply(torch.autograd.Function):
    """Gradients pass straight through the rounding, and are themselves multiplied in int8."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: "Int8Linear") -> Tensor:
        ctx.layer = layer
        return layer.matrix.multiply(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        if ctx.layer.exact_gradient:
            return gradient @ ctx.layer.dequantized, None
        return ctx.layer.transposed.multiply(gradient), None


class Int8Linear(nn.Module):
    """A frozen linear layer over rows of float32, [rows, inputs].

    A layer under a softmax needs `exact_gradient`. In int8, the gradient of every unlikely token
    rounds to zero, and with nothing to hold them down those tokens grow until they are written.
    """

    def __init__(
        self, weight: Tensor, scale: Tensor, damping: Tensor, exact_gradient: bool = False
    ) -> None:
        super().__init__()
        self.exact_gradient = exact_gradient
        self.weight, self.scale, self.damping = weight, scale, damping

    @cached_property
    def matrix(self) -> _Matrix:
        return _Matrix(self.weight, self.damping, self.scale)

    @cached_property
    def transposed(self) -> _Matrix:
        return _Matrix(self.weight.T, self.scale, self.damping)

    @cached_property
    def dequantized(self) -> Tensor:
        return self.rows(torch.arange(len(self.weight)))

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.requires_grad:
            product: Tensor = _Multiply.apply(inputs, self)  # type: ignore[no-untyped-call]
            return product
        return self.matrix.multiply(inputs)

    def rows(self, outputs: Tensor) -> Tensor:
        """The float weights of a few outputs."""
        return self.weight[outputs] * self.scale[outputs, None] * self.damping


@cache
def int8_is_exact() -> bool:
    """Whether this CPU has fast int8 products. Without VNNI, oneDNN's sums saturate."""
    if not torch.backends.mkldnn.is_available() or not torch.cpu._is_vnni_supported():
        return False
    largest = torch.full((64, 64), 127, dtype=torch.int8)
    product = _Matrix(largest, torch.ones(64), torch.ones(64)).multiply(largest.float())
    return bool((product == 64 * 127 * 127).all())
