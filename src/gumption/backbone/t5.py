"""T5 as a backbone: one forward pass for training and inference, float or int8."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from gumption.backbone.attention import Cache, Past
from gumption.backbone.hub import Source
from gumption.backbone.layout import Layout
from gumption.backbone.linear import Linear
from gumption.backbone.protocol import NO_ADAPTER, Adapter
from gumption.backbone.t5_stack import Memory, Parts, Stack
from gumption.backbone.tokenizer import Tokenizer, Tokens


class T5(nn.Module):
    """Implements `Backbone`, and adds what the answerer needs."""

    def __init__(self, source: Source, parts: Parts) -> None:
        super().__init__()
        self.source = source
        self.tokenizer = Tokenizer(source.file("tokenizer.json"))
        self.width: int = parts.config["d_model"]
        self.start_token: int = parts.config.get("decoder_start_token_id") or 0
        self.end_token: int = parts.config["eos_token_id"]
        self.embedding = parts.parameter("embedding")
        self.encoder, self.decoder = Stack(parts, "encoder"), Stack(parts, "decoder")
        self.head = parts.linear("head")
        self.cache_dtype = parts.dtype

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.embedding)

    def _packed(self, sequences: Sequence[Tokens]) -> tuple[Tensor, Layout]:
        tokens = torch.tensor(list(chain.from_iterable(sequences)), device=self.device)
        return tokens, Layout([len(sequence) for sequence in sequences], self.device)

    def run_encoder(
        self, sources: Sequence[Tokens], adapter: Adapter, layers: int | None = None
    ) -> tuple[Tensor, Layout]:
        """The packed states of the sources, each with its end mark."""
        tokens, layout = self._packed([[*source, self.end_token] for source in sources])
        past = Past(adapter.encoder_prefixes, torch.arange(layout.rows, device=self.device))
        states = self.encoder(self.embed(tokens), layout, adapter.lora, past, layers=layers)
        return adapter.reweigh(states, layout) if adapter.reweigh else states, layout

    def encode(self, sources: Sequence[Tokens], layers: int | None = None) -> Sequence[Tensor]:
        states, layout = self.run_encoder(sources, NO_ADAPTER, layers)
        return list(states.split(layout.lengths))

    def read(self, sources: Sequence[Tokens], adapter: Adapter) -> Memory:
        """Encode the sources for the decoder."""
        states, layout = self.run_encoder(sources, adapter)
        blocks = self.decoder.blocks
        return Memory(
            lambda at: blocks[at].project("cross_kv", states, adapter.lora), layout.places()
        )

    def run_decoder(
        self, memory: Memory, written: Sequence[Sequence[Tokens]], adapter: Adapter
    ) -> tuple[Tensor, Layout]:
        """The packed states after the start mark and each token of each source's sequences."""
        tokens, layout = self._packed([[self.start_token, *row] for row in chain(*written)])
        by_source = Layout([sum(len(row) + 1 for row in own) for own in written], self.device)
        counts = torch.tensor([len(own) for own in written], device=self.device)
        past = Past(adapter.decoder_prefixes, torch.repeat_interleave(counts))
        x = self.embed(tokens)
        return self.decoder(x, layout, adapter.lora, past, memory=(memory, by_source)), layout

    def keys_and_values(self, prompt: Tokens) -> tuple[Tensor, Tensor]:
        """What self-attention reads of a prompt, [tokens, layers, 2, heads, head size].

        The first is the encoder's. The second repeats the decoder's start mark, which as a prefix
        leaves the first step of decoding as it was.
        """
        encoder, decoder = (Cache((), torch.arange(1, device=self.device)) for _ in range(2))
        tokens, layout = self._packed([[*prompt, self.end_token]])
        self.encoder(self.embed(tokens), layout, {}, encoder)
        tokens, layout = self._packed([[self.start_token]])
        memory = self.read([prompt], NO_ADAPTER), layout
        self.decoder(self.embed(tokens), layout, {}, decoder, memory=memory)
        shape = 2, self.encoder.blocks[0].heads, -1
        read, started = (torch.stack(c.pools, 1).unflatten(2, shape) for c in (encoder, decoder))
        return read[:-1], started.expand(len(prompt), -1, -1, -1, -1)

    def target_losses(
        self, sources: Sequence[Tokens], targets: Sequence[Sequence[Tokens]], adapter: Adapter
    ) -> Tensor:
        states, layout = self.run_decoder(self.read(sources, adapter), targets, adapter)
        wanted, _ = self._packed([[*target, self.end_token] for target in chain(*targets)])
        return layout.sums(nn.functional.cross_entropy(self.head(states), wanted, reduction="none"))

    def start(self, sources: Sequence[Tokens], adapter: Adapter) -> "T5Decoding":
        return T5Decoding(self, self.read(sources, adapter), adapter)

    def linears(self) -> dict[str, Linear]:
        """The blocks' linear layers, by names such as "decoder/3/cross_q"."""
        blocks = self.encoder.blocks + self.decoder.blocks
        return {b.names[role]: linear for b in blocks for role, linear in b.linears.items()}

    def linear_shapes(self) -> dict[str, tuple[int, int]]:
        return {name: (linear.inputs, linear.outputs) for name, linear in self.linears().items()}


class T5Decoding:
    """Implements `Decoding`."""

    def __init__(self, model: T5, memory: Memory, adapter: Adapter) -> None:
        pools = [memory.pool(at).to(model.cache_dtype) for at in range(len(model.decoder.blocks))]
        self._model, self._lora = model, adapter.lora
        self._memory = Memory(pools.__getitem__, memory.places)
        self._owners = torch.arange(len(memory.places), device=model.device)
        self._cache = Cache(adapter.decoder_prefixes, self._owners, model.cache_dtype)

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        model, cache, memory = self._model, self._cache, self._memory
        parents = parents.to(model.device)
        self._owners, cache.seen = self._owners[parents], cache.seen[parents]
        by_source = Layout(
            self._owners.bincount(minlength=len(memory.places)).tolist(), model.device
        )
        x, layout = model.embed(tokens.to(model.device)), Layout([1] * len(tokens), model.device)
        states = model.decoder(x, layout, self._lora, cache, memory=(memory, by_source))
        return model.head.project(states)
