"""What the explainer asks of a pretrained model, whatever its architecture."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from gumption.backbone.hub import Source
from gumption.backbone.layout import Layout
from gumption.backbone.tokenizer import Tokenizer, Tokens


@dataclass(frozen=True)
class Adapter:
    """What steers a frozen backbone for one call. The backbone itself is never changed.

    A prefix holds keys and values for self-attention, shaped
    [layers, sources or 1, 2, heads, length, head size]. They stand left of the text, in order.
    """

    lora: Mapping[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    encoder_prefixes: Sequence[Tensor] = ()
    decoder_prefixes: Sequence[Tensor] = ()
    reweigh: Callable[[Tensor, Layout], Tensor] | None = None  # applied to the encoder's output


NO_ADAPTER = Adapter()


class Decoding(Protocol):
    """The cache of a generation in progress. It starts with one row per source."""

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """Continue rows `parents` with `tokens`; return next-token logits, [rows, vocabulary].

        A parent may be repeated or left out. Rows stay in the order of their sources.
        """


class Backbone(Protocol):
    """Sources and targets are bare tokens: a backbone adds its own start and end marks."""

    source: Source
    tokenizer: Tokenizer
    width: int
    start_token: int
    end_token: int

    def embed(self, tokens: Tensor) -> Tensor:
        """The input embeddings of `tokens`."""

    def encode(self, sources: Sequence[Tokens], layers: int | None = None) -> Sequence[Tensor]:
        """Each source's bidirectional states, [tokens, width], from the lowest `layers`."""

    def target_losses(
        self, sources: Sequence[Tokens], targets: Sequence[Sequence[Tokens]], adapter: Adapter
    ) -> Tensor:
        """The negative log-likelihood of every target. A source is read once for all of its own."""

    def start(self, sources: Sequence[Tokens], adapter: Adapter) -> Decoding:
        """Read the sources, ready to generate from `start_token`."""

    def linear_shapes(self) -> Mapping[str, tuple[int, int]]:
        """Inputs and outputs of each linear layer that takes a low-rank update, by name."""
