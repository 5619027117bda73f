"""What lies between the matrix products on a CPU, each in one pass over memory, compiled by numba.

torch takes a pass for every operator, which in int8 costs as much as the products do. Each kernel
has a differentiable torch form beside its caller, and the tests hold it to that. A row's result
never depends on the other rows.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, int32
from numpy.typing import NDArray

Array = NDArray[Any]
_kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)
_inlined = njit(inline="always")  # its caller's head size becomes a constant in it
_KEYS, _VALUES = 0, 1
_NEGLIGIBLE = 1e-20  # a smaller weight is masked, and its products would be slow subnormals
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR


@_kernel
def _exp(x: Any) -> Any:
    """e^x as 2^n times a short series. Unlike the C library's, it is vectorised."""
    x = min(max(x, float32(-60)), float32(60))
    n = np.rint(x * float32(1 / math.log(2)))
    r = x - n * float32(math.log(2))
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    return series * int32((int32(n) + 127) << 23).view(float32)


@_kernel
def _wide(x: Any) -> Any:
    """A float32 as it is, or from the bits of a bfloat16."""
    if isinstance(x, np.int16):
        return int32(int32(x) << 16).view(float32)
    return x


@_kernel
def _dot(one: Array, other: Array) -> Any:
    total = float32(0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@_kernel
def _add(total: Array, weight: Any, values: Array) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]


@_kernel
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
                values[i] = own[i] * gated[i] / (float32(1) + _exp(inner))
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


@_kernel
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


@cache
def attention(size: int) -> Callable[[Array, Array, Array, Array, Array, Array], None]:
    """`Pattern.attend`, compiled for one head size, so that a head's vector stays in registers.

    It reads keys and values where they lie, four at a time, and skips all padding.
    """

    @_kernel
    def attend(
        queries: Array, starts: Array, pool: Array, seen: Array, bias: Array, out: Array
    ) -> None:
        heads = bias.shape[2]
        asked = queries.reshape(len(queries), -1, size)
        pairs = pool.reshape(len(pool), 2, heads, size)
        mixed = out.reshape(len(out), heads, size)
        weights = np.empty((bias.shape[0], seen.shape[1] + 3, heads), float32)
        for row in range(len(seen)):
            own, first, end = seen[row, : (seen[row] >= 0).sum()], starts[row], starts[row + 1]
            _weigh(size, asked[first:end], pairs, own, bias, weights)
            _mix(size, weights, pairs, own, _VALUES, mixed[first:end])

    return attend


@cache
def attention_gradients(size: int) -> Callable[..., None]:
    """From the gradient of `attention`'s result, it fills in the queries' and the pool's zeros."""

    @_kernel
    def differentiate(
        queries: Array, starts: Array, pool: Array, seen: Array, bias: Array,
        of_out: Array, of_queries: Array, of_pool: Array,
    ) -> None:  # fmt: skip
        heads = bias.shape[2]
        asked = queries.reshape(len(queries), -1, size)
        pairs = pool.reshape(len(pool), 2, heads, size)
        of_asked, of_pairs = of_queries.reshape(asked.shape), of_pool.reshape(pairs.shape)
        of_mixed = of_out.reshape(len(of_out), heads, size)
        weights = np.empty((bias.shape[0], seen.shape[1] + 3, heads), float32)
        slopes = np.empty_like(weights)
        for row in range(len(seen)):
            own, first, end = seen[row, : (seen[row] >= 0).sum()], starts[row], starts[row + 1]
            _weigh(size, asked[first:end], pairs, own, bias, weights)
            _match(size, of_mixed[first:end], pairs, own, _VALUES, slopes)
            for place in range(end - first):
                _through_softmax(weights[place, : len(own) + 3], slopes[place])
            _mix(size, slopes, pairs, own, _KEYS, of_asked[first:end])
            _spread(size, slopes, asked[first:end], own, _KEYS, of_pairs)
            _spread(size, weights, of_mixed[first:end], own, _VALUES, of_pairs)

    return differentiate


@_inlined
def _weigh(size: int, asked: Array, pairs: Array, own: Array, bias: Array, out: Array) -> None:
    """A sequence's weights, [queries, keys, heads], with zeros for three keys more."""
    _match(size, asked, pairs, own, _KEYS, out)
    for place in range(len(asked)):
        _softmax(out[place, : len(own)], bias[place])
        out[place, len(own) : len(own) + 3] = 0


@_inlined
def _match(size: int, vectors: Array, pairs: Array, own: Array, part: int, out: Array) -> None:
    """Each vector's product with each of the sequence's keys or values."""
    for k in range(0, len(own), 4):
        a, b, c, d = _four(pairs, own, k, part)
        for h in range(pairs.shape[2]):
            for place in range(len(vectors)):
                sa = sb = sc = sd = float32(0)
                for i in range(size):
                    x = vectors[place, h, i]
                    sa += x * _wide(a[h, i])
                    sb += x * _wide(b[h, i])
                    sc += x * _wide(c[h, i])
                    sd += x * _wide(d[h, i])
                out[place, k, h], out[place, k + 1, h] = sa, sb
                out[place, k + 2, h], out[place, k + 3, h] = sc, sd


@_inlined
def _mix(size: int, weights: Array, pairs: Array, own: Array, part: int, out: Array) -> None:
    """For each query, the weighted sum of the sequence's keys or values."""
    out[:] = 0
    for k in range(0, len(own), 4):
        a, b, c, d = _four(pairs, own, k, part)
        for h in range(pairs.shape[2]):
            for place in range(len(out)):
                wa, wb = weights[place, k, h], weights[place, k + 1, h]
                wc, wd = weights[place, k + 2, h], weights[place, k + 3, h]
                for i in range(size):
                    out[place, h, i] += (
                        wa * _wide(a[h, i]) + wb * _wide(b[h, i])
                        + wc * _wide(c[h, i]) + wd * _wide(d[h, i])
                    )  # fmt: skip


@_inlined
def _spread(size: int, weights: Array, vectors: Array, own: Array, part: int, pairs: Array) -> None:
    """Add to each of the sequence's keys or values a weighted sum of the queries' vectors."""
    last = len(vectors) - 1
    for p in range(0, len(vectors), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        for h in range(pairs.shape[2]):
            for k in range(len(own)):
                wp, wq = weights[p, k, h], weights[q, k, h] * float32(q > p)
                wr, ws = weights[r, k, h] * float32(r > q), weights[s, k, h] * float32(s > r)
                row = own[k]
                for i in range(size):
                    pairs[row, part, h, i] += (
                        wp * vectors[p, h, i] + wq * vectors[q, h, i]
                        + wr * vectors[r, h, i] + ws * vectors[s, h, i]
                    )  # fmt: skip


@_kernel
def _four(pairs: Array, own: Array, k: int, part: int) -> tuple[Array, Array, Array, Array]:
    """Four keys or values from `k` on. Past the last, that one repeats."""
    last = len(own) - 1
    return (
        pairs[own[k], part],
        pairs[own[min(k + 1, last)], part],
        pairs[own[min(k + 2, last)], part],
        pairs[own[min(k + 3, last)], part],
    )


@_kernel
def _softmax(scores: Array, bias: Array) -> None:
    """In place, of each column of `scores + bias`."""
    count, heads = scores.shape
    peaks, totals = np.full(heads, -np.inf, float32), np.zeros(heads, float32)
    for k in range(count):
        for h in range(heads):
            scores[k, h] += bias[k, h]
            peaks[h] = max(peaks[h], scores[k, h])
    for k in range(count):
        for h in range(heads):
            scores[k, h] = _exp(scores[k, h] - peaks[h])
            totals[h] += scores[k, h]
    for k in range(count):
        for h in range(heads):
            scores[k, h] /= totals[h]


@_kernel
def _through_softmax(weights: Array, slopes: Array) -> None:
    """In place, from the gradient of each column of weights to that of its scores."""
    count, heads = weights.shape
    means = np.zeros(heads, float32)
    for k in range(count):
        for h in range(heads):
            if weights[k, h] < _NEGLIGIBLE:
                weights[k, h] = slopes[k, h] = 0
            means[h] += weights[k, h] * slopes[k, h]
    for k in range(count):
        for h in range(heads):
            slopes[k, h] = weights[k, h] * (slopes[k, h] - means[h])
