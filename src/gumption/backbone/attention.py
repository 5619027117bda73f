"""Attention over a pool of keys and values, so that prefixes and beams share theirs uncopied.

Shapes: N packed tokens, B sequences, L queries and K keys of one, H heads, D head size.
A pool is [rows, 2·H·D].
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gumption.backbone.kernels.attention import attention, attention_gradients
from gumption.backbone.kernels.common import Array
from gumption.backbone.layout import Layout

_FEW_PAIRS = 64 * 64  # for longer sequences, torch's matrix products repay their copying
_FEW_KEYS = 110  # the same in training, for keys times threads: torch uses all, and our kernel one
_ROOM = 8  # steps that a cache grows by


class Pattern:
    """Who attends to what, in every layer of a pass.

    `seen`, [B, K], lists each sequence's rows of the pool, then -1. `bias` is [L, K, H].
    """

    def __init__(self, layout: Layout, seen: Tensor, bias: Tensor) -> None:
        self._layout, self._seen, self._bias = layout, seen, bias.contiguous()
        self._arrays = None
        if bias.is_cpu and not bias.requires_grad:
            self._arrays = np.cumsum([0, *layout.lengths]), seen.numpy(), self._bias.numpy()

    def attend(self, queries: Tensor, pool: Tensor) -> Tensor:
        """[N, H·D]. Any further columns of `queries` are ignored."""
        trained = queries.requires_grad or pool.requires_grad
        if self._arrays is None or not (self._has_few_keys if trained else self._has_few_pairs):
            return self.attend_padded(queries, pool)
        if not trained:
            return _attend(queries, pool, self._arrays)
        mixed: Tensor = _Attend.apply(queries, pool.float(), self._arrays)  # type: ignore[no-untyped-call]
        return mixed

    @cached_property
    def _has_few_pairs(self) -> bool:
        return self._bias[..., 0].numel() <= _FEW_PAIRS

    @cached_property
    def _has_few_keys(self) -> bool:
        keys = int((self._seen >= 0).sum()) / len(self._seen)
        return keys * torch.get_num_threads() <= _FEW_KEYS

    def attend_padded(self, queries: Tensor, pool: Tensor) -> Tensor:
        """`attend`, for any device and length, and for a bias that is trained."""
        layout, heads = self._layout, self._bias.shape[2]
        asked = layout.pad(queries[:, : pool.shape[1] // 2]).unflatten(2, (heads, -1))
        pairs = pool.index_select(0, self._seen.clamp_min(0).flatten()).float()
        keys, values = pairs.view(*self._seen.shape, 2, heads, -1).transpose(1, 3).unbind(2)
        mixed = torch.nn.functional.scaled_dot_product_attention(
            asked.transpose(1, 2), keys, values, self._mask, scale=1.0
        )
        return layout.pack(mixed.transpose(1, 2).flatten(2))

    @cached_property
    def _mask(self) -> Tensor:
        hidden = torch.where(self._seen < 0, -torch.inf, 0.0)[:, None, None]
        return (self._bias.permute(2, 0, 1) + hidden).contiguous()


def _attend(queries: Tensor, pool: Tensor, arrays: Sequence[Array]) -> Tensor:
    starts, seen, bias = arrays
    width = pool.shape[1] // 2
    mixed = queries.new_empty(queries.shape[0], width)  # torch aligns it to a cache line
    rows = (pool.view(torch.int16) if pool.dtype == torch.bfloat16 else pool).numpy()
    attend = attention(width // bias.shape[2])
    attend(queries.numpy(), starts, rows, seen, bias, mixed.numpy())
    return mixed


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, pool: Tensor, arrays: Sequence[Array]) -> Tensor:
        ctx.arrays = arrays
        ctx.save_for_backward(queries, pool)
        return _attend(queries, pool, arrays)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (queries, pool), (starts, seen, bias) = ctx.saved_tensors, ctx.arrays
        of_queries, of_pool = torch.zeros_like(queries), torch.zeros_like(pool)
        gradients = (each.numpy() for each in (gradient.contiguous(), of_queries, of_pool))
        differentiate = attention_gradients(gradient.shape[1] // bias.shape[2])
        differentiate(queries.numpy(), starts, pool.numpy(), seen, bias, *gradients)
        return of_queries, of_pool, None


class Past:
    """The keys and values left of the text: `Adapter`'s prefixes, for sequences of `owners`."""

    def __init__(self, prefixes: Sequence[Tensor], owners: Tensor) -> None:
        self.size, self.seen = 0, owners.new_empty(len(owners), 0)
        self._parts = [
            p.permute(0, 1, 4, 2, 3, 5).flatten(3).flatten(1, 2).unbind() for p in prefixes
        ]
        for prefix in prefixes:
            sources, length = prefix.shape[1], prefix.shape[4]
            own = (owners % sources * length)[:, None] + torch.arange(length, device=owners.device)
            self._extend(own, sources * length)

    def _extend(self, rows: Tensor, count: int) -> None:
        self.seen = torch.cat([self.seen, torch.where(rows < 0, -1, rows + self.size)], 1)
        self.size += count

    def advance(self, layout: Layout) -> None:
        """Let each sequence see its own new tokens, which `join` is then given."""
        self._extend(layout.places(), sum(layout.lengths))

    def join(self, layer: int, new: Tensor) -> Tensor:
        """A layer's pool, with the new tokens' keys and values."""
        return torch.cat([*(part[layer] for part in self._parts), new])


class Cache(Past):
    """A past that keeps its pools, in `dtype`. To reorder the sequences, reorder `seen`."""

    def __init__(
        self, prefixes: Sequence[Tensor], owners: Tensor, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__(prefixes, owners)
        self._dtype = dtype
        self.pools: list[Tensor] = []

    def join(self, layer: int, new: Tensor) -> Tensor:
        if layer == len(self.pools):
            self.pools.append(super().join(layer, new).to(self._dtype))
            return self.pools[layer]
        pool, start = self.pools[layer], self.size - len(new)
        if len(pool) < self.size:
            self.pools[layer] = pool.new_empty(start + _ROOM * len(new), new.shape[1])
            self.pools[layer][:start] = pool[:start]
        self.pools[layer][start : self.size] = new
        return self.pools[layer]
