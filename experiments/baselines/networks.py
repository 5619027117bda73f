"""Seq2Seq, MemNet and the Transformer, each with what the one decoding loop asks of a backbone.

Shapes: B rows, N source tokens, T target tokens, D width.
"""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from experiments.baselines.recipe import BaselineRecipe
from gumption.backbone.protocol import Adapter
from gumption.backbone.tokenizer import MAX_TOKENS, Tokens

PADDING, END, UNKNOWN, FIRST_TOKEN = range(4)
Memory = tuple[Tensor, ...]  # each with a row for each source


class Network(nn.Module):
    """A source is its tokens and then, numbered on from the last token, its graph neighbours."""

    start_token = end_token = END

    def __init__(self, recipe: BaselineRecipe, tokens: int, concepts: int) -> None:
        super().__init__()
        self.tokens, self.width = tokens, recipe.width
        self.table = nn.Parameter(torch.randn(tokens, self.width) * self.width**-0.5)
        self.bias = nn.Parameter(torch.zeros(tokens))
        self.dropout = nn.Dropout(recipe.dropout)

    def read(self, sources: Sequence[Tokens]) -> Memory:
        """Encode the sources."""
        raise NotImplementedError

    def write(self, memory: Memory, written: Tensor) -> Tensor:
        """The state after each written token, [B, T, D]."""
        raise NotImplementedError

    def padded(self, sequences: Sequence[Tokens]) -> Tensor:
        rows = [torch.tensor([t for t in own if t < self.tokens]) for own in sequences]
        return pad_sequence(rows, True, PADDING).to(self.table.device)

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(
            nn.functional.embedding(tokens, self.table) * self.width**0.5
        )
        return embedded

    def logits(self, states: Tensor) -> Tensor:
        """The output layer is the embedding table."""
        return nn.functional.linear(self.dropout(states), self.table, self.bias)

    def loss(self, sources: Sequence[Tokens], targets: Sequence[Sequence[Tokens]]) -> Tensor:
        """The mean loss of a target token. A source is read once for all of its targets."""
        counts = torch.tensor([len(own) for own in targets], device=self.table.device)
        memory = tuple(part.repeat_interleave(counts, 0) for part in self.read(sources))
        tokens = self.padded([[END, *target, END] for target in chain(*targets)])
        states, real = self.write(memory, tokens[:, :-1]), tokens[:, 1:] != PADDING
        return nn.functional.cross_entropy(self.logits(states[real]), tokens[:, 1:][real])

    def start(self, sources: Sequence[Tokens], adapter: Adapter) -> "Rereading":
        return Rereading(self, self.read(sources))


class Rereading:
    """Implements `Decoding` with no cache, which networks this small do not need."""

    def __init__(self, network: Network, memory: Memory) -> None:
        self._network, self._memory = network, memory
        self._written = memory[0].new_zeros(len(memory[0]), 0, dtype=torch.long)

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        self._memory = tuple(part[parents] for part in self._memory)
        self._written = torch.cat([self._written[parents], tokens[:, None].to(self._written)], 1)
        logits = self._network.logits(self._network.write(self._memory, self._written)[:, -1])
        logits[:, [PADDING, UNKNOWN]] = -torch.inf
        return logits


class Seq2Seq(Network):
    """A bidirectional GRU, and a GRU decoder with additive attention over it."""

    def __init__(self, recipe: BaselineRecipe, tokens: int, concepts: int) -> None:
        super().__init__(recipe, tokens, concepts)
        width = self.width
        self.encoder = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.key, self.query = nn.Linear(width, width // 2), nn.Linear(width, width // 2)
        self.energy, self.mix = nn.Linear(width // 2, 1, bias=False), nn.Linear(2 * width, width)

    def read(self, sources: Sequence[Tokens]) -> Memory:
        tokens = self.padded(sources)
        real = tokens != PADDING
        packed = pack_padded_sequence(self.embed(tokens), real.sum(1).cpu(), True, False)
        states, last = self.encoder(packed)
        return pad_packed_sequence(states, True)[0], real, last.transpose(0, 1).flatten(1)

    def write(self, memory: Memory, written: Tensor) -> Tensor:
        states, real, summary = memory
        hidden, _ = self.decoder(self.embed(written), summary[None].contiguous())
        joined = self.query(hidden)[:, :, None] + self.key(states)[:, None]  # [B, T, N, D / 2]
        scores = self.energy(joined.tanh())[..., 0].masked_fill(~real[:, None], -torch.inf)
        mixed: Tensor = self.mix(torch.cat([hidden, scores.softmax(2) @ states], 2))
        return mixed.tanh()


class MemNet(Seq2Seq):
    """The statement's summary attends over its facts, and adds them to the decoder's start."""

    def __init__(self, recipe: BaselineRecipe, tokens: int, concepts: int) -> None:
        super().__init__(recipe, tokens, concepts)
        # The last slot is open to every statement, so that one with no facts has something to read.
        self.facts = nn.Parameter(torch.randn(2, concepts + 1, self.width) * self.width**-0.5)

    def read(self, sources: Sequence[Tokens]) -> Memory:
        states, real, summary = super().read(sources)
        keys, values = self.facts
        hidden = summary.new_full((len(sources), len(keys)), -torch.inf)
        for row, source in zip(hidden, sources, strict=True):
            row[[-1, *(t - self.tokens for t in source if t >= self.tokens)]] = 0
        return states, real, summary + (summary @ keys.T + hidden).softmax(1) @ values


class Transformer(Network):
    """An encoder and a decoder, with learned positions and normalisation first."""

    def __init__(self, recipe: BaselineRecipe, tokens: int, concepts: int) -> None:
        super().__init__(recipe, tokens, concepts)
        width, layers = self.width, range(recipe.layers)
        self.positions = nn.Parameter(torch.randn(MAX_TOKENS + 2, width) * 0.5)
        shape = width, 4, 2 * width, recipe.dropout / 2
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(*shape, batch_first=True, norm_first=True) for _ in layers
        )
        self.decoder = nn.ModuleList(
            nn.TransformerDecoderLayer(*shape, batch_first=True, norm_first=True) for _ in layers
        )
        self.read_norm, self.write_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def read(self, sources: Sequence[Tokens]) -> Memory:
        tokens = self.padded(sources)
        states = self.embed(tokens) + self.positions[: tokens.shape[1]]
        for layer in self.encoder:
            states = layer(states, src_key_padding_mask=tokens == PADDING)
        return self.read_norm(states), tokens == PADDING

    def write(self, memory: Memory, written: Tensor) -> Tensor:
        length, (read, padding) = written.shape[1], memory
        later = padding.new_ones(length, length).triu(1)
        states = self.embed(written) + self.positions[:length]
        for layer in self.decoder:
            states = layer(states, read, tgt_mask=later, memory_key_padding_mask=padding)
        normalized: Tensor = self.write_norm(states)
        return normalized


NETWORKS = {"seq2seq": Seq2Seq, "memnet": MemNet, "transformer": Transformer}
