"""Attention and its gradients, for short sequences."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, int32

from gumption.backbone.kernels.common import Array, exp, kernel

_inlined = njit(inline="always")  # its caller's head size becomes a constant in it
_KEYS, _VALUES = 0, 1
_NEGLIGIBLE = 1e-20  # a smaller weight is masked, and its products would be slow subnormals


@cache
def attention(size: int) -> Callable[[Array, Array, Array, Array, Array, Array], None]:
    """`Pattern.attend`, compiled for one head size, so that a head's vector stays in registers.

    It reads keys and values where they lie, four at a time, and skips all padding.
    """

    @kernel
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

    @kernel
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


@kernel
def _four(pairs: Array, own: Array, k: int, part: int) -> tuple[Array, Array, Array, Array]:
    """Four keys or values from `k` on. Past the last, that one repeats."""
    last = len(own) - 1
    return (
        pairs[own[k], part],
        pairs[own[min(k + 1, last)], part],
        pairs[own[min(k + 2, last)], part],
        pairs[own[min(k + 3, last)], part],
    )


@kernel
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
            scores[k, h] = exp(scores[k, h] - peaks[h])
            totals[h] += scores[k, h]
    for k in range(count):
        for h in range(heads):
            scores[k, h] /= totals[h]


@kernel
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


@kernel
def _wide(x: Any) -> Any:
    """A float32 as it is, or from the bits of a bfloat16."""
    if isinstance(x, np.int16):
        return int32(int32(x) << 16).view(float32)
    return x
