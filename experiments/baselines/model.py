"""A small baseline as a model for the one training loop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from experiments.baselines.networks import END, FIRST_TOKEN, NETWORKS, UNKNOWN
from experiments.baselines.recipe import BaselineRecipe
from gumption.backbone.decoding import beam_search
from gumption.backbone.hub import Source
from gumption.backbone.load import find_device
from gumption.backbone.model import Model
from gumption.backbone.protocol import NO_ADAPTER, Backbone
from gumption.backbone.tokenizer import Tokenizer, Tokens
from gumption.data.examples import Explained, fingerprint, hold_out
from gumption.data.files import load_examples
from gumption.evaluation.metrics import bleu
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.subgraph import Retriever
from gumption.storage import Format
from gumption.training.explainer import training_vocabulary
from gumption.training.loop import Figures, Stage, fit
from gumption.training.order import shuffled_batches

_BATCH = 64


class Baseline(Model[BaselineRecipe]):
    """It knows only the tokens, and for MemNet the concepts, of the examples that it trains on."""

    FORMAT = Format("baseline", 1)

    def __init__(
        self, recipe: BaselineRecipe, train: Sequence[Explained], graph: Graph, device: torch.device
    ) -> None:
        nn.Module.__init__(self)  # `Model` would load a pretrained backbone
        self.recipe, self.device, self.learned, self.provenance = recipe, device, {}, {}
        self.source = Source.resolve(recipe.backbone)
        self.tokenizer = Tokenizer(self.source.file("tokenizer.json"))
        texts = (text for example in train for text in (example.text, *example.references))
        self.known = sorted({token for text in texts for token in self.tokenizer.encode(text)})
        self.numbers = {token: number for number, token in enumerate(self.known, FIRST_TOKEN)}
        size = FIRST_TOKEN + len(self.known)
        names = training_vocabulary(train, [graph]) if recipe.kind == "memnet" else []
        concepts = sorted(set(graph.find(names).values()))
        self.facts = {concept: number for number, concept in enumerate(concepts, size)}
        self.retriever = Retriever(graph, 1, len(graph), vocabulary=names) if names else None
        self.network = NETWORKS[recipe.kind](recipe, size, len(concepts))
        self.to(device)

    def save(self, folder: Path) -> None:
        """The checkpoint holds the best weights, and nothing else reads them."""

    def tokens(self, text: str) -> Tokens:
        return [self.numbers.get(token, UNKNOWN) for token in self.tokenizer.encode(text)]

    def read(self, statement: str) -> Tokens:
        """A statement's tokens, then the concepts that are connected with its own."""
        source = [*self.tokens(statement), END]
        if self.retriever:
            near = self.retriever.retrieve(ground(self.retriever.graph, statement))
            source += [self.facts[concept] for concept in near.concepts[near.sources :].tolist()]
        return source

    def explain(self, statements: Sequence[str]) -> list[str]:
        recipe, network, texts = self.recipe, cast("Backbone", self.network), []
        for start in range(0, len(statements), _BATCH):
            sources = list(map(self.read, statements[start : start + _BATCH]))
            for best, *_ in beam_search(
                network, sources, NO_ADAPTER, recipe.beams, recipe.max_tokens
            ):
                tokens = [self.known[number - FIRST_TOKEN] for number in best.tokens]
                texts.append(self.tokenizer.decode(tokens))
        return texts

    def stage(self, train: Sequence[Explained], held: Sequence[Explained]) -> Stage:
        recipe, sources = self.recipe, [self.read(example.text) for example in train]
        targets = [list(map(self.tokens, example.references)) for example in train]
        batches = shuffled_batches(len(train), recipe.epochs, recipe.batch_size, recipe.seed)

        def loss(batch: Sequence[tuple[int, int]]) -> Tensor:
            rows = [index for _, index in batch]
            return self.network.loss([sources[i] for i in rows], [targets[i] for i in rows])

        def validate() -> tuple[float, Figures]:
            found = bleu(self.explain([e.text for e in held]), [e.references for e in held])
            return found, {"bleu4": found}

        groups = [(list(self.parameters()), recipe.learning_rate)]
        return Stage(recipe.kind, batches, groups, loss, validate)


def train_baseline(recipe: BaselineRecipe, graph: Graph, work: Path, device: str) -> Baseline:
    """Train, or go on from the checkpoint in `work`, and return the model at its best."""
    (name,) = recipe.data
    examples: list[Any] = load_examples(name, "train")
    (train,), (held,) = hold_out([examples], recipe.held_out)
    torch.manual_seed(recipe.seed)
    model = Baseline(recipe, train, graph, find_device(device))
    work.mkdir(parents=True, exist_ok=True)
    figures = fit(model, model.stage(train, held), work, work)
    data = [{"name": name, "checksum": fingerprint(examples)}]
    model.provenance = {"data": data, "held_out": figures}
    return model
