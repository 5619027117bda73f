"""Frozen int8 linear layers. The only file that calls oneDNN's operators, which are not public."""

import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gumption.backbone.kernels.common import Array
from gumption.backbone.kernels.rows import finish_rows, quantize_rows
from gumption.backbone.linear import GatedGelu, Linear, Norm, Update

_NO_ROW, _NO_ROWS = np.empty(0, np.float32), np.empty((0, 0), np.float32)
_NO_OFFSET = torch.zeros(1, dtype=torch.long)
# Packing a matrix about doubles its speed. It is repaid by this many calls, or by rows in a batch.
_PACK_AFTER_CALLS, _PACK_AFTER_ROWS = 42, 64


def quantize(weight: Tensor, input_peaks: Tensor, limit: int) -> dict[str, Tensor]:
    """The parts of an `Int8Linear`, given the largest value seen in each of its inputs.

    A few of T5's channels are far larger than the rest and would use up the int8 range. As in
    SmoothQuant (Xiao et al. 2023), they are damped in the input and raised in the weights.
    """
    peaks = input_peaks.clamp_min(input_peaks.median()).clamp_min(1e-3)
    boost = (peaks / weight.abs().amax(0).clamp_min(1e-3)).sqrt()
    boosted = weight * boost
    scale = boosted.abs().amax(1).clamp_min(1e-30) / limit
    quantized = boosted.div_(scale[:, None]).round_().to(torch.int8)
    return {"weight": quantized, "scale": scale, "damping": 1 / boost}


class _Matrix:
    """An int8 matrix, [outputs, inputs]. Inputs get a scale per row, so rows are independent.

    It is read where `load` maps it until it has been used enough to repay packing. Then the
    mapping is let go. The sums are of integers, so both ways give the same result.
    """

    def __init__(self, load: Callable[[], Tensor], input_scale: Tensor, scale: Tensor) -> None:
        self._load, self._input_scale, self._scale = load, input_scale.numpy(), scale
        self._plain: Tensor | None = None
        self._packed: Tensor | None = None
        self._lock = threading.Lock()
        self._calls_left = _PACK_AFTER_CALLS

    def pack(self) -> None:
        with self._lock:
            if self._packed is None:
                self._packed = torch.ops.onednn.qlinear_prepack(self._load().contiguous(), None)
                self._plain = None

    def _unpacked(self, rows: int) -> Tensor | None:
        self._calls_left -= 1
        usable = torch.cpu._is_vnni_supported() and weight_limit() == 127  # needs AVX-512 VNNI
        if self._calls_left < 0 or rows > _PACK_AFTER_ROWS or not usable:
            self.pack()
        with self._lock:
            if self._packed is None and self._plain is None:
                self._plain = self._load().T
            return self._plain

    def multiply(
        self,
        inputs: Tensor,
        norm: Norm | None = None,
        update: Update | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        plain = self._unpacked(inputs.shape[0]) if self._packed is None else None
        down, up = (_array(update[0]), _array(update[1])) if update else (_NO_ROWS, _NO_ROWS)
        weight, epsilon = (_array(norm.weight), norm.epsilon) if norm else (_NO_ROW, 0.0)
        zero = 128 if plain is None else 0  # packed products are fast only on unsigned inputs
        quantized, scales, low = quantize_rows(
            _array(inputs.contiguous()), weight, epsilon, down, self._input_scale, zero
        )
        if plain is None:
            product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
                torch.from_numpy(quantized), 1.0, zero, self._packed, self._scale, _NO_OFFSET,
                None, 1.0, 0, torch.float32, "none", [], "",
            )  # fmt: skip
        else:
            product = torch._int_mm(torch.from_numpy(quantized.view(np.int8)), plain) * self._scale
        added = _NO_ROWS if residual is None else _array(residual)
        finish_rows(product.numpy(), scales, low, up, added)
        return product


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


class _Multiply(torch.autograd.Function):
    """Gradients pass straight through the rounding, and are themselves multiplied in int8."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: "Int8Linear") -> Tensor:
        ctx.layer = layer
        return layer.matrix.multiply(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        if ctx.layer.exact_gradient:
            weight = ctx.layer.dequantized
            return (gradient.to(weight.dtype) @ weight).float(), None
        return ctx.layer.transposed.multiply(gradient), None


class Int8Linear(Linear):
    """A frozen linear layer, whose int8 weights `load` returns.

    A layer under a softmax needs `exact_gradient`. In int8, the gradient of every unlikely token
    rounds to zero, and with nothing to hold them down those tokens grow until they are written.
    """

    def __init__(
        self,
        load: Callable[[], Tensor],
        scale: Tensor,
        damping: Tensor,
        exact_gradient: bool = False,
    ) -> None:
        super().__init__(len(damping), len(scale))
        self._load, self.scale, self.damping = load, scale, damping
        self.exact_gradient = exact_gradient
        self.matrix = _Matrix(load, damping, scale)

    @cached_property
    def transposed(self) -> _Matrix:
        matrix = _Matrix(lambda: self._load().T, self.scale, self.damping)
        matrix.pack()
        return matrix

    @cached_property
    def dequantized(self) -> Tensor:
        weight = self.rows(torch.arange(self.outputs))
        return weight.bfloat16() if torch.cpu._is_avx512_bf16_supported() else weight

    def forward(self, inputs: Tensor) -> Tensor:
        product: Tensor = _Multiply.apply(inputs, self)  # type: ignore[no-untyped-call]
        return product

    def project(
        self,
        x: Tensor,
        before: nn.Module | None = None,
        update: Update | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        if torch.is_grad_enabled() and any(
            each is not None and each.requires_grad for each in (x, residual, *(update or ()))
        ):
            return super().project(x, before, update, residual)
        if isinstance(before, Norm):
            return self.matrix.multiply(x, before, update, residual)
        if before and not isinstance(before, GatedGelu):
            x = before(x)
        return self.matrix.multiply(x, None, update, residual)

    def rows(self, outputs: Tensor) -> Tensor:
        return self._load()[outputs] * self.scale[outputs, None] * self.damping


@cache
def weight_limit() -> int:
    """The largest weight that this CPU multiplies exactly and fast, or 0 if it needs floats.

    With AVX2 and no VNNI, products are summed in pairs in 16 bits, so weights must give up a bit.
    """
    if not torch.backends.mkldnn.is_available() or not torch.cpu._is_avx2_supported():
        return 0
    return next((limit for limit in (127, 63) if _is_exact(limit)), 0)


def _is_exact(limit: int) -> bool:
    largest = torch.full((64, 64), limit, dtype=torch.int8)
    matrix = _Matrix(lambda: largest, torch.ones(64), torch.ones(64))
    matrix.pack()
    return bool(matrix.multiply(torch.ones(64, 64)).allclose(torch.tensor(64.0 * limit)))
