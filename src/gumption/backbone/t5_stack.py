"""T5's encoder and decoder stacks, over packed tokens.

Shapes: N packed tokens, B rows, L length, P prefix length, H heads, D head size, W width.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from gumption.backbone.int8 import Int8Linear
from gumption.backbone.layout import Layout
from gumption.backbone.linear import FloatLinear, Gelu

Updates = Mapping[str, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Parts:
    """Builds layers from named weights."""

    config: dict[str, Any]
    weights: Mapping[str, Tensor]
    dtype: torch.dtype
    trainable: bool

    def parameter(self, name: str) -> nn.Parameter:
        return nn.Parameter(self.weights[name], self.trainable)

    def linear(self, name: str) -> Int8Linear | FloatLinear:
        weight = self.weights[f"{name}/weight"]
        if weight.dtype == torch.int8:
            scale, damping = self.weights[f"{name}/scale"], self.weights[f"{name}/damping"]
            return Int8Linear(weight, scale, damping, exact_gradient=name == "head")
        return FloatLinear(weight, self.dtype, self.trainable)


class Norm(nn.Module):
    """Root-mean-square normalisation."""

    def __init__(self, parts: Parts, name: str) -> None:
        super().__init__()
        self.weight = parts.parameter(name)
        self.epsilon: float = parts.config["layer_norm_epsilon"]

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


@dataclass(frozen=True)
class Memory:
    """The encoder's output as the decoder reads it."""

    keys_values: Sequence[Tensor]  # per layer, [sources, 2, H, L, D]
    mask: Tensor


class Block(nn.Module):
    """Self-attention, cross-attention in a decoder, then the feed-forward layer."""

    def __init__(self, parts: Parts, name: str) -> None:
        super().__init__()
        self.heads: int = parts.config["num_heads"]
        self.head_size: int = parts.config["d_kv"]
        self.gated = parts.config.get("feed_forward_proj", "relu") == "gated-gelu"
        self.activation = Gelu() if self.gated else nn.ReLU()
        self.attention_norm = Norm(parts, f"{name}/attention_norm")
        self.feed_norm = Norm(parts, f"{name}/feed_norm")
        roles = ["qkv", "out", "feed_in", "feed_out"]
        if name.startswith("decoder"):
            self.cross_norm = Norm(parts, f"{name}/cross_norm")
            roles += ["cross_q", "cross_kv", "cross_out"]
        self.linears = {role: parts.linear(f"{name}/{role}") for role in roles}
        self.names = {role: f"{name}/{role}" for role in roles}
        for role, linear in self.linears.items():
            self.add_module(role, linear)

    def project(self, role: str, x: Tensor, lora: Updates) -> Tensor:
        y: Tensor = self.linears[role](x)
        if update := lora.get(self.names[role]):
            return y.addmm_(x @ update[0].T, update[1])
        return y

    def split_heads(self, x: Tensor, layout: Layout) -> Tensor:
        """[N, parts·H·D] to [B, parts, H, L, D]."""
        shape = layout.rows, layout.longest, -1, self.heads, self.head_size
        return layout.pad(x).view(shape).permute(0, 2, 3, 1, 4)

    def attend_self(
        self, x: Tensor, layout: Layout, before: Sequence[Tensor], bias: Tensor, lora: Updates
    ) -> tuple[Tensor, Tensor]:
        """New states, and the keys and values attended to: those `before`, then the text's."""
        qkv = self.split_heads(self.project("qkv", self.attention_norm(x), lora), layout)
        queries, keys_values = qkv.split([1, 2], 1)
        if before:
            shared = [part.expand(layout.rows, -1, -1, -1, -1) for part in before]
            keys_values = torch.cat([*shared, keys_values], 3)
        mixed = _attend(queries, keys_values, bias, layout)
        return x + self.project("out", mixed, lora), keys_values

    def attend_memory(
        self, x: Tensor, by_source: Layout, keys_values: Tensor, mask: Tensor, lora: Updates
    ) -> Tensor:
        """All the targets or beams of a source query its keys and values as one row."""
        queries = self.split_heads(self.project("cross_q", self.cross_norm(x), lora), by_source)
        return x + self.project("cross_out", _attend(queries, keys_values, mask, by_source), lora)

    def feed_forward(self, x: Tensor, lora: Updates) -> Tensor:
        inner = self.project("feed_in", self.feed_norm(x), lora)
        if self.gated:
            gate, value = inner.chunk(2, 1)
            inner = self.activation(gate) * value
        else:
            inner = self.activation(inner)
        return x + self.project("feed_out", inner, lora)


def _attend(queries: Tensor, keys_values: Tensor, bias: Tensor, layout: Layout) -> Tensor:
    keys, values = keys_values.unbind(1)
    mixed = nn.functional.scaled_dot_product_attention(
        queries.squeeze(1), keys, values, bias, scale=1.0
    )
    return layout.pack(mixed.transpose(1, 2).flatten(2))


class Stack(nn.Module):
    """The encoder or the decoder."""

    def __init__(self, parts: Parts, name: str) -> None:
        super().__init__()
        self.causal = name == "decoder"
        depth = sum(key.startswith(name) and key.endswith("feed_norm") for key in parts.weights)
        self.blocks = [Block(parts, f"{name}/{index}") for index in range(depth)]
        self.layers = nn.ModuleList(self.blocks)
        self.norm = Norm(parts, f"{name}/norm")
        self.positions = parts.parameter(f"{name}/positions")
        self.max_distance: int = parts.config.get("relative_attention_max_distance", 128)

    def position_bias(self, before: int, length: int) -> Tensor:
        """[1, H, L, before + L], for text that follows `before` other positions."""
        places = torch.arange(before + length, device=self.positions.device)
        offset = places - places[before:, None]
        buckets = len(self.positions) if self.causal else len(self.positions) // 2
        exact, distance = buckets // 2, offset.abs()
        scaled = (distance.clamp_min(1) / exact).log() / math.log(self.max_distance / exact)
        far = (exact + (scaled * (buckets - exact)).long()).clamp_max(buckets - 1)
        bucket = torch.where(distance < exact, distance, far)
        if not self.causal:
            bucket = bucket + buckets * (offset > 0)
        bias = self.positions[bucket].permute(2, 0, 1)[None]
        return bias.masked_fill(offset > 0, -torch.inf) if self.causal else bias

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        lora: Updates,
        before: Sequence[Sequence[Tensor]] = (),
        *,
        memory: tuple[Memory, Layout] | None = None,
        layers: int | None = None,
        keep: Callable[[Tensor], None] | None = None,
    ) -> Tensor:
        """Run the lowest `layers` blocks over `x`, [N, W].

        Each part of `before` is a prefix or a cache: per layer, [B or 1, 2, H, P, D].
        `keep` is handed each layer's keys and values, those of `before` included.
        """
        taken = sum(part[0].shape[3] for part in before)
        bias = (self.position_bias(taken, layout.longest) + layout.mask(taken)).contiguous()
        for index, block in enumerate(self.blocks[:layers]):
            x, seen = block.attend_self(x, layout, [part[index] for part in before], bias, lora)
            if keep:
                keep(seen)
            if memory:
                read, by_source = memory
                x = block.attend_memory(x, by_source, read.keys_values[index], read.mask, lora)
            x = block.feed_forward(x, lora)
        states: Tensor = self.norm(x)
        return states
