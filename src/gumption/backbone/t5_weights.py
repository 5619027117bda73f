"""T5 checkpoints, renamed and fused for our forward pass."""

from collections.abc import Iterator
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from gumption.backbone.hub import Source
from gumption.errors import StorageError


def float_weights(source: Source, config: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
    """Each weight under our name for it. Those of linear layers end in "/weight"."""
    path = source.file("model.safetensors")
    try:
        with safe_open(path, "pt") as file:
            yield from _renamed(file, config)
    except SafetensorError as error:
        raise StorageError(f"{path} is damaged: {error}") from error


def _renamed(file: Any, config: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
    def fused(stem: str, *parts: str) -> Tensor:
        found = [file.get_tensor(f"{stem}.{part}.weight").float() for part in parts]
        return torch.cat(found) if len(found) > 1 else found[0]

    stored = set(file.keys())
    shared = file.get_tensor("shared.weight").float()
    yield "embedding", shared
    head = file.get_tensor("lm_head.weight").float() if "lm_head.weight" in stored else shared
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    yield "head/weight", head * (config["d_model"] ** -0.5 if scaled else 1)
    gated = "encoder.block.0.layer.1.DenseReluDense.wi_0.weight" in stored
    for stack in ("encoder", "decoder"):
        yield f"{stack}/norm", fused(stack, "final_layer_norm")
        first = f"{stack}.block.0.layer.0.SelfAttention"
        yield f"{stack}/positions", fused(first, "relative_attention_bias")
        index = 0
        while f"{stack}.block.{index}.layer.0.layer_norm.weight" in stored:
            theirs, ours = f"{stack}.block.{index}.layer", f"{stack}/{index}"
            yield f"{ours}/attention_norm", fused(f"{theirs}.0", "layer_norm")
            yield f"{ours}/qkv/weight", fused(f"{theirs}.0.SelfAttention", "q", "k", "v")
            yield f"{ours}/out/weight", fused(f"{theirs}.0.SelfAttention", "o")
            if stack == "decoder":
                yield f"{ours}/cross_norm", fused(f"{theirs}.1", "layer_norm")
                yield f"{ours}/cross_q/weight", fused(f"{theirs}.1.EncDecAttention", "q")
                yield f"{ours}/cross_kv/weight", fused(f"{theirs}.1.EncDecAttention", "k", "v")
                yield f"{ours}/cross_out/weight", fused(f"{theirs}.1.EncDecAttention", "o")
            last = f"{theirs}.{2 if stack == 'decoder' else 1}"
            yield f"{ours}/feed_norm", fused(last, "layer_norm")
            inner = ("wi_0", "wi_1") if gated else ("wi",)
            yield f"{ours}/feed_in/weight", fused(f"{last}.DenseReluDense", *inner)
            yield f"{ours}/feed_out/weight", fused(f"{last}.DenseReluDense", "wo")
            index += 1
