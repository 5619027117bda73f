"""Loading a backbone in the precision that suits the device."""

from functools import cache
from typing import get_args

import torch

from gumption.backbone.hub import Source
from gumption.backbone.int8 import weight_limit
from gumption.backbone.protocol import Backbone
from gumption.backbone.recipe import Precision
from gumption.backbone.t5 import T5
from gumption.backbone.t5_int8 import int8_weights
from gumption.backbone.t5_stack import Parts
from gumption.backbone.t5_weights import float_weights
from gumption.errors import SetupError


def find_device(name: str) -> torch.device:
    """The device of that name, if this computer has it."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise SetupError(f"the device '{name}' is not available here; try 'cpu'") from None
    return device


def _float_type(precision: Precision, device: torch.device) -> torch.dtype:
    if precision in ("bfloat16", "float32"):
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
    fast = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if fast else torch.float32


def load_backbone(
    source: Source, device: torch.device, precision: Precision = "auto", *, trainable: bool = False
) -> Backbone:
    """A frozen backbone is loaded once and shared. A trainable one is the caller's own."""
    if trainable:
        return _load(source, device, precision, True)
    return _load_shared(source, device, precision, False)


def _load(source: Source, device: torch.device, precision: Precision, trainable: bool) -> Backbone:
    if precision not in get_args(Precision):
        raise SetupError(f"the precision '{precision}' is none of {', '.join(get_args(Precision))}")
    config = source.config()
    is_t5 = config.get("model_type") == "t5"
    can_int8 = is_t5 and not trainable and device.type == "cpu" and weight_limit() > 0
    if precision == "int8" and not can_int8:
        raise SetupError("int8 needs a frozen T5 backbone and an x86 CPU with AVX2")
    dtype = _float_type(precision, device)
    if not is_t5:
        from gumption.backbone.causal import CausalModel  # imports transformers, which is slow

        return CausalModel(source, dtype).requires_grad_(trainable).to(device).eval()
    if config.get("feed_forward_proj", "relu") not in ("relu", "gated-gelu"):
        raise SetupError(f"{source.name} has a feed-forward layer that Gumption cannot run")
    if can_int8 and precision in ("auto", "int8"):
        weights, dtype = int8_weights(source, config), torch.bfloat16
    else:
        weights = dict(float_weights(source, config))
    return T5(source, Parts(config, weights, dtype, trainable)).to(device).eval()


_load_shared = cache(_load)
