"""What both models share: a recipe, a backbone, and a saved form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gumption.backbone.hub import Source
from gumption.backbone.load import find_device, load_backbone
from gumption.backbone.protocol import Backbone
from gumption.backbone.recipe import Precision, Recipe
from gumption.errors import StorageError
from gumption.storage import Format

R = TypeVar("R", bound=Recipe)
_WEIGHTS = "weights.safetensors"


class Model(nn.Module, Generic[R]):
    """A frozen backbone is no submodule: it is shared, never saved, and keeps its dropout off.

    `learned` is JSON data that training found and inference needs. `provenance` is a record.
    """

    FORMAT: ClassVar[Format]
    RECIPE: ClassVar[type[Any]]
    backbone: Backbone

    def __init__(
        self, recipe: R, source: Source, device: torch.device, learned: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.recipe, self.device, self.learned = recipe, device, dict(learned)
        self.provenance: dict[str, Any] = {}
        backbone = load_backbone(source, device, recipe.precision, trainable=recipe.fine_tune)
        if recipe.fine_tune:
            self.backbone = backbone
        else:
            object.__setattr__(self, "backbone", backbone)

    def weights(self) -> dict[str, Tensor]:
        """Everything that is saved, with tied weights listed once."""
        buffers = self.named_buffers()
        return {name: value.detach() for name, value in (*self.named_parameters(), *buffers)}

    def set_weights(self, weights: Mapping[str, Tensor], origin: Path) -> None:
        """Copy in weights that were read from `origin`."""
        own = self.weights()
        if {k: v.shape for k, v in own.items()} != {k: v.shape for k, v in weights.items()}:
            raise StorageError(
                f"the weights in {origin} do not fit this recipe and backbone: train afresh"
            )
        for name, value in own.items():
            value.copy_(weights[name])

    def continue_from(self, folder: Path) -> None:
        """Take the weights of a saved model, to train it further."""
        manifest = self.FORMAT.open(folder)
        if manifest["backbone"] != self.backbone.source.name:
            raise StorageError(f"the model in {folder} was trained on {manifest['backbone']}")
        self.set_weights(load_file(folder / _WEIGHTS), folder)
        self.provenance["continued_from"] = manifest["files"][_WEIGHTS]
        self.provenance["data"] = manifest["provenance"].get("data", [])

    def save(self, folder: Path) -> None:
        """Write the model to `folder` atomically, in place of what is there."""
        details = {
            "backbone": self.backbone.source.name,
            "revision": self.backbone.source.revision,
            "recipe": self.recipe.model_dump(),
            "learned": self.learned,
            "provenance": self.provenance,
        }
        with self.FORMAT.write(folder, details, replace=True) as draft:
            weights = {name: value.cpu().contiguous() for name, value in self.weights().items()}
            save_file(weights, draft / _WEIGHTS)

    @classmethod
    def load(cls, folder: Path, device: str = "cpu", precision: Precision = "auto") -> Self:
        """Open a saved model, in the precision that suits `device` unless told otherwise."""
        manifest = cls.FORMAT.open(folder)
        recipe = cls.RECIPE(**{**manifest["recipe"], "precision": precision})
        source = Source(manifest["backbone"], manifest["revision"])
        with torch.random.fork_rng([]):
            model = cls(recipe, source, find_device(device), manifest["learned"])
        model.set_weights(load_file(folder / _WEIGHTS), folder)
        model.provenance = manifest["provenance"]
        return model.eval()
