"""What comes before and after an int8 product, row by row."""

import math
from typing import Any

import numpy as np
from numpy import float32, int32

from gumption.backbone.kernels.common import Array, exp, kernel

GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR


@kernel
def _dot(one: Array, other: Array) -> Any:
    total = float32(0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@kernel
def _add(total: Array, weight: Any, values: Array) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]


@kernel
def quantize_rows(
    x: Array, norm: Array, epsilon: float, down: Array, columns: Array, zero: int
) -> tuple[Array, Array, Array]:
    """Bytes around `zero` for each row times `columns`, its scale, and its product with `down`.

    A row is first normalised if `norm` has weights, or gated by GELU if it is twice as wide.
    """
    width = len(columns)
    quantized, scales = np.empty((len(x), width), np.uint8), np.empty(len(x), float32)
    low, values = np.empty((len(x), len(down)), float32), np.empty(width, float32)
    for row in range(len(x)):
        own, out = x[row], quantized[row]
        if len(norm):
            factor = float32(1 / math.sqrt(_dot(own, own) / width + epsilon))
            for i in range(width):
                values[i] = own[i] * factor * norm[i]
        elif len(own) > width:
            gated = own[width:]
            for i in range(width):
                inner = own[i] * (float32(-GELU_LINEAR) - float32(GELU_CUBIC) * own[i] * own[i])
                values[i] = own[i] * gated[i] / (float32(1) + exp(inner))
        else:
            for i in range(width):
                values[i] = own[i]
        for rank in range(len(down)):
            low[row, rank] = _dot(values, down[rank])
        largest = int32(1 << 27)  # floats' bits sort as they do, and integers' maximum vectorises
        for i in range(width):
            values[i] *= columns[i]
            largest = max(largest, float32(abs(values[i])).view(int32))
        scales[row] = int32(largest).view(float32) / float32(127)
        factor = float32(1) / scales[row]
        for i in range(width):
            out[i] = int32(np.rint(values[i] * factor)) + int32(zero)
    return quantized, scales, low


@kernel
def finish_rows(y: Array, scales: Array, low: Array, up: Array, residual: Array) -> None:
    """In place, `y * scales + low @ up`, plus `residual` if it has rows."""
    for row in range(len(y)):
        own, scale = y[row], scales[row]
        if len(residual):
            added = residual[row]
            for i in range(len(own)):
                own[i] = own[i] * scale + added[i]
        else:
            for i in range(len(own)):
                own[i] *= scale
        for rank in range(len(up)):
            _add(own, low[row, rank], up[rank])
