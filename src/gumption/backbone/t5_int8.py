"""Converting a T5 checkpoint to int8, once, into the cache."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gumption.backbone.hub import Source
from gumption.backbone.int8 import quantize, weight_limit
from gumption.backbone.protocol import NO_ADAPTER
from gumption.backbone.t5 import T5
from gumption.backbone.t5_stack import Parts
from gumption.backbone.t5_weights import float_weights
from gumption.errors import StorageError
from gumption.storage import Format, cache_folder

log = logging.getLogger("gumption")
_CONVERTED = Format("converted backbone", 2)
_FLOATS = "floats"

# Model-written text that shows which channels run large. Changing it needs a new format version.
_SAMPLES = {
    "She parked the truck in her purse. | big fit road": "A truck is too big to fit in a purse.",
    "He had nails for breakfast. | food metal eat": "Nails are not food and cannot be eaten.",
    "Whales live in the desert | ocean water": "Whales live in the ocean, not on dry land.",
    "The sofa read a novel to my aunt. | eye alive": "A sofa is furniture and has no eyes.",
    "I called the bank with a spoon, because it rained.": "Spoons are used for soup, not calls.",
    "Running 400 miles an hour makes you rested.": "People cannot run that fast.",
    "Does this sentence make sense? yes or no? The printer jammed again on Monday.": "yes",
    "Does this sentence make sense? Snow is warmer than boiling tea.": "no",
    "Is it true that a goat can never drive a tractor?": "Yes",
    "Where would you keep milk? (A) attic (B) fridge (C) oven (D) post office": "B",
    'Why is "Tom drank a brick" odd? (A) Bricks are red. (B) A brick is solid.': "(B)",
    "Shares fell 3.5% after the company's chief executive resigned in March 2019.": "Business",
    "Restart the server, then check whether port 8080 (HTTP) accepts connections!": "It works.",
    "THE TEACHER WROTE ON THE BOARD WITH CHALK": "Students learn to write at school.",
    "a doctor helps sick children sleep better at night": "Medicine does not make you happy.",
    "If you want light in a dark room, you should switch off the lamp.": "The sun gives heat.",
}


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name.replace('/', '-')}.safetensors"


class _Mapped(Mapping[str, Tensor]):
    """Each int8 matrix has a file, mapped anew at each look-up, so that it can be let go."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._floats = self._read(_FLOATS)
        matrices = [name.replace("/scale", "/weight") for name in self._floats if "/scale" in name]
        self._names = [*self._floats, *matrices]

    def _read(self, name: str) -> dict[str, Tensor]:
        try:
            return load_file(_file(self._folder, name))
        except (SafetensorError, OSError) as error:
            raise StorageError(
                f"{self._folder} is damaged; delete it to convert again: {error}"
            ) from error

    def __getitem__(self, name: str) -> Tensor:
        return (self._read(name) if name.endswith("/weight") else self._floats)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def int8_weights(source: Source, config: dict[str, Any]) -> Mapping[str, Tensor]:
    """The weights with each linear layer in int8, mapped from the cache."""
    if source.revision is None:
        return _convert(source, config)  # a folder can change under us, so it is not cached
    name = f"{source.name.replace('/', '--')}-{source.revision}-int8-{_CONVERTED.version}"
    name += f"-{weight_limit()}"
    folder = cache_folder() / "backbones" / name
    if not folder.exists():
        source.file("model.safetensors")
        log.info("Converting %s to int8. This happens once.", source.name)
        with _CONVERTED.write(folder, {"backbone": source.name}) as draft:
            weights = _convert(source, config)
            for matrix in [name for name in weights if name.endswith("/weight")]:
                save_file({matrix: weights.pop(matrix)}, _file(draft, matrix))
            save_file(weights, _file(draft, _FLOATS))
    return _Mapped(folder)


@torch.no_grad()
def _convert(source: Source, config: dict[str, Any]) -> dict[str, Tensor]:
    weights = dict(float_weights(source, config))
    model = T5(source, Parts(config, dict(weights), torch.float32, False))

    def convert_layer(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        parts = quantize(weights[f"{name}/weight"], inputs[0].abs().amax(0), weight_limit())
        weights.update({f"{name}/{part}": value for part, value in parts.items()})

    for name, layer in {**model.linears(), "head": model.head}.items():
        layer.register_forward_pre_hook(partial(convert_layer, name))
    encode = model.tokenizer.encode
    model.target_losses(
        [encode(text) for text in _SAMPLES], [[encode(t)] for t in _SAMPLES.values()], NO_ADAPTER
    )
    return weights
