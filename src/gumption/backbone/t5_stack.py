"""T5's encoder and decoder stacks, over packed tokens.

Shapes: N packed tokens, L length, H heads, D head size, W width.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from gumption.backbone.attention import Past, Pattern
from gumption.backbone.int8 import Int8Linear
from gumption.backbone.layout import Layout
from gumption.backbone.linear import FloatLinear, GatedGelu, Linear, Norm, Update

Updates = Mapping[str, Update]


@dataclass(frozen=True)
class Parts:
    """Builds layers from named weights."""

    config: dict[str, Any]
    weights: Mapping[str, Tensor]
    dtype: torch.dtype
    trainable: bool

    def parameter(self, name: str) -> nn.Parameter:
        return nn.Parameter(self.weights[name], self.trainable)

    def norm(self, name: str) -> Norm:
        return Norm(self.parameter(name), self.config["layer_norm_epsilon"])

    def linear(self, name: str) -> Linear:
        weights = self.weights
        if f"{name}/scale" not in weights:
            return FloatLinear(weights[f"{name}/weight"], self.dtype, self.trainable)
        scale, damping = weights[f"{name}/scale"], weights[f"{name}/damping"]
        return Int8Linear(lambda: weights[f"{name}/weight"], scale, damping, name == "head")


@dataclass(frozen=True)
class Memory:
    """The encoder's output as the decoder reads it."""

    pool: Callable[[int], Tensor]  # for a layer, the keys and values of the packed sources
    places: Tensor  # each source's rows of them


class Block(nn.Module):
    """Self-attention, cross-attention in a decoder, then the feed-forward layer."""

    def __init__(self, parts: Parts, name: str) -> None:
        super().__init__()
        self.heads: int = parts.config["num_heads"]
        self.head_size: int = parts.config["d_kv"]
        gated = parts.config.get("feed_forward_proj", "relu") == "gated-gelu"
        self.attention_norm = parts.norm(f"{name}/attention_norm")
        self.feed_norm = parts.norm(f"{name}/feed_norm")
        self._before: dict[str, nn.Module | None] = {
            "qkv": self.attention_norm,
            "out": None,
            "feed_in": self.feed_norm,
            "feed_out": GatedGelu() if gated else nn.ReLU(),
        }
        if name.startswith("decoder"):
            self.cross_norm = parts.norm(f"{name}/cross_norm")
            self._before |= {"cross_q": self.cross_norm, "cross_kv": None, "cross_out": None}
        self.linears = {role: parts.linear(f"{name}/{role}") for role in self._before}
        self.names = {role: f"{name}/{role}" for role in self._before}
        for role, linear in self.linears.items():
            self.add_module(role, linear)

    def project(
        self, role: str, x: Tensor, lora: Updates, residual: Tensor | None = None
    ) -> Tensor:
        """A linear layer, after its normalisation or activation."""
        update = lora.get(self.names[role])
        return self.linears[role].project(x, self._before[role], update, residual)

    def attend_self(
        self, x: Tensor, pattern: Pattern, past: Past, layer: int, lora: Updates
    ) -> Tensor:
        qkv = self.project("qkv", x, lora)
        pool = past.join(layer, qkv[:, self.heads * self.head_size :])
        return self.project("out", pattern.attend(qkv, pool), lora, x)

    def attend_memory(self, x: Tensor, pattern: Pattern, pool: Tensor, lora: Updates) -> Tensor:
        mixed = pattern.attend(self.project("cross_q", x, lora), pool)
        return self.project("cross_out", mixed, lora, x)

    def feed_forward(self, x: Tensor, lora: Updates) -> Tensor:
        return self.project("feed_out", self.project("feed_in", x, lora), lora, x)


class Stack(nn.Module):
    """The encoder or the decoder."""

    def __init__(self, parts: Parts, name: str) -> None:
        super().__init__()
        self.causal = name == "decoder"
        depth = sum(key.startswith(name) and key.endswith("feed_norm") for key in parts.weights)
        self.blocks = [Block(parts, f"{name}/{index}") for index in range(depth)]
        self.layers = nn.ModuleList(self.blocks)
        self.norm = parts.norm(f"{name}/norm")
        self.positions = parts.parameter(f"{name}/positions")
        self.max_distance: int = parts.config.get("relative_attention_max_distance", 128)

    def position_bias(self, before: int, length: int) -> Tensor:
        """[L, before + L, H], for text that follows `before` other positions."""
        places = torch.arange(before + length, device=self.positions.device)
        offset = places - places[before:, None]
        buckets = len(self.positions) if self.causal else len(self.positions) // 2
        exact, distance = buckets // 2, offset.abs()
        scaled = (distance.clamp_min(1) / exact).log() / math.log(self.max_distance / exact)
        far = (exact + (scaled * (buckets - exact)).long()).clamp_max(buckets - 1)
        bucket = torch.where(distance < exact, distance, far)
        if not self.causal:
            bucket = bucket + buckets * (offset > 0)
        bias = self.positions[bucket]
        return bias.masked_fill(offset[..., None] > 0, -torch.inf) if self.causal else bias

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        lora: Updates,
        past: Past,
        *,
        memory: tuple[Memory, Layout] | None = None,
        layers: int | None = None,
    ) -> Tensor:
        """Run the lowest `layers` blocks over `x`, [N, W].

        The layout beside `memory` cuts `x` by source: all its targets or beams query it as one row.
        """
        bias = self.position_bias(past.seen.shape[1], layout.longest)
        past.advance(layout)
        own = Pattern(layout, past.seen, bias)
        if memory:
            read, by_source = memory
            unbiased = bias.new_zeros(by_source.longest, read.places.shape[1], bias.shape[2])
            cross = Pattern(by_source, read.places, unbiased)
        for index, block in enumerate(self.blocks[:layers]):
            x = block.attend_self(x, own, past, index, lora)
            if memory:
                x = block.attend_memory(x, cross, read.pool(index), lora)
            x = block.feed_forward(x, lora)
        states: Tensor = self.norm(x)
        return states
