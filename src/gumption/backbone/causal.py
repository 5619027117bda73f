"""Decoder-only models from transformers, such as GPT-2, as backbones.

Generation uses the hybrid mask of Ji et al. (section 3.6): a source's tokens all see each other,
and a target's tokens see their source and what is left of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from gumption.backbone.hub import Source
from gumption.backbone.layout import Layout
from gumption.backbone.linear import Dropout, Gelu
from gumption.backbone.protocol import Adapter
from gumption.backbone.tokenizer import Tokenizer, Tokens
from gumption.errors import InputError, StorageError

_ROW = 128  # short sources share a row, which saves padding and keeps attention small
_PADDING = (0, 0, -1, 0)


@dataclass
class _Rows:
    """Cells of token, position, source number and part: 0 for the source, else its nth target."""

    rows: list[list[tuple[int, int, int, int]]] = field(default_factory=list)

    @classmethod
    def pack(
        cls, sources: Sequence[Tokens], targets: Sequence[Sequence[Tokens]], width: int
    ) -> "_Rows":
        items = []
        for number, (source, own) in enumerate(zip(sources, targets, strict=True)):
            cells = [(token, place, number, 0) for place, token in enumerate(source)]
            for part, target in enumerate(own, 1):
                cells += [(t, place, number, part) for place, t in enumerate(target, len(source))]
            items.append(cells)
        if not width:
            return cls(items)
        packed = cls([[] for _ in range(-(-sum(map(len, items)) // width))])
        for cells in sorted(items, key=len, reverse=True):
            min(packed.rows, key=len).extend(cells)
        return packed

    def tensor(self, device: torch.device) -> Tensor:
        """[4, rows, longest]."""
        longest = max(map(len, self.rows))
        padded = [row + [_PADDING] * (longest - len(row)) for row in self.rows]
        return torch.tensor(padded, device=device).permute(2, 0, 1)


def _additive(visible: Tensor) -> Tensor:
    """transformers misreads a boolean mask under eager attention, so it gets a float one."""
    return torch.where(visible, 0.0, -torch.inf)[:, None]


class CausalModel(nn.Module):
    """Implements `Backbone`. It is tuned in full, and takes no adapter."""

    def __init__(self, source: Source, dtype: torch.dtype) -> None:
        super().__init__()
        self.source, self.dtype = source, dtype
        self.tokenizer = Tokenizer(source.file("tokenizer.json"))
        source.file("config.json")
        folder = source.file("model.safetensors").parent
        transformers.logging.disable_progress_bar()
        try:
            self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=torch.float32
            )
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).partition("\n")[0]
            raise StorageError(f"{source.name} is no usable T5 or causal model: {cause}") from error
        for module in list(self.model.modules()):
            for name, child in module.named_children():
                if isinstance(child, transformers.activations.NewGELUActivation):
                    setattr(module, name, Gelu())
                elif isinstance(child, nn.Dropout):
                    setattr(module, name, Dropout(child.p))
        # Tied to the output layer, the table gets one dense gradient, and look-ups add only rows.
        table: Any = self.model.get_input_embeddings()
        table.sparse = table.weight is self.model.get_output_embeddings().weight
        self.width: int = self.model.config.hidden_size
        self.end_token: int = self.model.config.eos_token_id
        self.start_token = self.end_token

    @property
    def device(self) -> torch.device:
        device: torch.device = self.model.device
        return device

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.model.get_input_embeddings()(tokens)
        return embedded

    def run(self, tokens: Tensor, positions: Tensor, visible: Tensor, **options: Any) -> Any:
        """The transformer's output, where `visible` is [rows, queries, keys]."""
        with self._autocast():
            return self.model.base_model(
                tokens, attention_mask=_additive(visible), position_ids=positions, **options
            )

    def run_cells(self, cells: Tensor, **options: Any) -> Any:
        """The transformer's output under the hybrid mask."""
        tokens, positions, owners, parts = cells
        earlier = (parts[:, None] == parts[..., None]) & (
            positions[:, None] <= positions[..., None]
        )
        visible = (owners[:, None] == owners[..., None]) & ((parts[:, None] == 0) | earlier)
        return self.run(tokens, positions, visible, **options)

    def logits(self, states: Tensor) -> Tensor:
        with self._autocast():
            logits: Tensor = self.model.get_output_embeddings()(states)
        return logits.float()

    @staticmethod
    def _places(cells: Tensor, wanted: Tensor) -> Tensor:
        """The flat indices of the `wanted` cells, in the order of their sources."""
        places = wanted.flatten().nonzero()[:, 0]
        return places[cells[2].flatten()[places].argsort(stable=True)]

    def encode(self, sources: Sequence[Tokens], layers: int | None = None) -> Sequence[Tensor]:
        cells = _Rows.pack(sources, [()] * len(sources), _ROW).tensor(self.device)
        every = self.run_cells(cells, use_cache=False, output_hidden_states=True).hidden_states
        states = every[min(layers or len(every), len(every) - 1)].flatten(0, 1)
        ordered = states[self._places(cells, cells[2] >= 0)].float()
        return list(ordered.split([len(source) for source in sources]))

    def target_losses(
        self, sources: Sequence[Tokens], targets: Sequence[Sequence[Tokens]], adapter: Adapter
    ) -> Tensor:
        started = [[[self.start_token, *target] for target in own] for own in targets]
        cells = _Rows.pack(sources, started, _ROW).tensor(self.device)
        states = self.run_cells(cells, use_cache=False).last_hidden_state.flatten(0, 1)
        logits = self.logits(states[self._places(cells, cells[3] > 0)])
        ended = [[*target, self.end_token] for own in targets for target in own]
        wanted = torch.tensor([token for target in ended for token in target], device=self.device)
        losses = nn.functional.cross_entropy(logits, wanted, reduction="none")
        return Layout([len(target) for target in ended], self.device).sums(losses)

    def start(self, sources: Sequence[Tokens], adapter: Adapter) -> "CausalDecoding":
        return CausalDecoding(self, sources)

    def linear_shapes(self) -> dict[str, tuple[int, int]]:
        raise InputError(f"{self.source.name} takes no adapter: set fine_tune=true and lora_rank=0")


class CausalDecoding:
    """Implements `Decoding`. The sources fill the cache first, under their bidirectional mask."""

    def __init__(self, model: CausalModel, sources: Sequence[Tokens]) -> None:
        cells = _Rows.pack(sources, [()] * len(sources), 0).tensor(model.device)
        self._model, self._real = model, cells[2] >= 0
        self._cache = model.run_cells(cells, use_cache=True).cache

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        parents, tokens = parents.to(self._model.device), tokens.to(self._model.device)
        self._cache.reorder_cache(parents)
        positions = self._real[parents].sum(1, keepdim=True)
        self._real = nn.functional.pad(self._real[parents], (0, 1), value=True)
        output = self._model.run(tokens[:, None], positions, self._real[:, None], cache=self._cache)
        return self._model.logits(output.last_hidden_state[:, 0])
