"""The explainer: extract bridge concepts, then generate from them (section 3.6)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from gumption.backbone.decoding import beam_search
from gumption.backbone.hub import Source
from gumption.backbone.linear import Lora
from gumption.backbone.model import Model
from gumption.backbone.protocol import Adapter
from gumption.backbone.tokenizer import Tokens
from gumption.backbone.workers import BatchSize, map_batches
from gumption.data.text import tidy
from gumption.errors import InputError
from gumption.explainer.extractor import Extractor
from gumption.explainer.reader import GraphReader, Reading
from gumption.explainer.recipe import ExplainerRecipe
from gumption.explainer.routing import (
    Extraction,
    describe_bridges,
    extract,
    own_bridges,
    select_concepts,
)
from gumption.graph.store import Graph
from gumption.graph.words import is_echo
from gumption.results import BridgeConcept
from gumption.storage import Format

BATCH_SIZE = BatchSize(rows=32, tokens=640)


@dataclass(frozen=True)
class Reasoning:
    """An explanation and the concepts behind it."""

    explanation: str
    source_concepts: tuple[str, ...]
    bridge_concepts: tuple[BridgeConcept, ...]


class Explainer(Model[ExplainerRecipe]):
    """It reads concepts as text, so it works on any graph."""

    FORMAT = Format("explainer", 1)
    RECIPE = ExplainerRecipe

    def __init__(
        self,
        recipe: ExplainerRecipe,
        source: Source,
        device: torch.device,
        learned: Mapping[str, Any],
    ) -> None:
        super().__init__(recipe, source, device, learned)
        self.extractor = Extractor(recipe, self.backbone.width)
        shapes = self.backbone.linear_shapes() if recipe.lora_rank else {}
        shapes = {name: s for name, s in shapes.items() if re.search(recipe.lora_layers, name)}
        if recipe.lora_rank and not shapes:
            raise InputError(f"lora_layers matches no layer of {source.name} that takes an adapter")
        self.lora = Lora(shapes, recipe.lora_rank)
        self._readers: dict[Graph, GraphReader] = {}
        self.to(device)

    def adapter(self) -> Adapter:
        return Adapter(self.lora.updates())

    def tokens(self, statement: str) -> Tokens:
        """A statement as the backbone takes it."""
        text = tidy(statement) if self.recipe.tidy else statement
        return self.backbone.tokenizer.encode_within_limit(text, "the statement")

    def read(self, statement: str, graph: Graph) -> Reading:
        """Ground a statement in `graph` and retrieve its subgraph."""
        if graph not in self._readers:
            vocabulary = self.learned.get("vocabulary")
            tokenizer = self.backbone.tokenizer
            self._readers[graph] = GraphReader(graph, self.recipe, tokenizer, vocabulary)
        return self._readers[graph].read(statement, self.tokens(statement))

    def extract(self, readings: Sequence[Reading]) -> list[Extraction | None]:
        """Each statement's extraction, or None where its subgraph has no path."""
        usable = [reading for reading in readings if reading.has_paths]
        scores = iter(self.extractor(usable, self.backbone) if usable else ())
        return [
            extract(reading.subgraph, next(scores), self.recipe) if reading.has_paths else None
            for reading in readings
        ]

    def select(self, reading: Reading, extraction: Extraction | None) -> list[int]:
        """The members that become bridge concepts. Added facts may take all places but one."""
        if extraction is None:
            return []
        count = self.recipe.concepts
        own = select_concepts(reading, own_bridges(reading, extraction), max(1, count - 1))
        return select_concepts(reading, [*own, *extraction.active], count)

    def generator_input(self, reading: Reading, members: Sequence[int]) -> Tokens:
        """The statement, then the selected concepts, as Eq. 19 conditions on them."""
        if not members:
            return reading.tokens
        concepts = " ".join(["|", *map(reading.concept, members)])
        return reading.tokens + self.backbone.tokenizer.encode(concepts)

    def explain(self, statements: Sequence[str], graph: Graph) -> list[Reasoning]:
        """Explain each statement, sensible or not. An echo is searched for again, on all beams."""
        recipe = self.recipe

        def explain_all(texts: Sequence[str], margin: float | None) -> list[Reasoning]:
            def explain(batch: Sequence[str]) -> list[Reasoning]:
                return self._explain([self.read(text, graph) for text in batch], margin)

            lengths = [len(self.tokens(text)) for text in texts]
            return map_batches(explain, texts, lengths, BATCH_SIZE, self.device)

        found = explain_all(statements, recipe.beam_margin)
        if recipe.reject_echoes and recipe.beam_margin is not None:
            echoes = [i for i, text in enumerate(statements) if is_echo(text, found[i].explanation)]
            again = explain_all([statements[index] for index in echoes], None)
            for index, reasoning in zip(echoes, again, strict=True):
                found[index] = reasoning
        return found

    def _explain(self, readings: Sequence[Reading], margin: float | None) -> list[Reasoning]:
        sources, bridges = [], []
        for reading, extraction in zip(readings, self.extract(readings), strict=True):
            members = self.select(reading, extraction)
            sources.append(self.generator_input(reading, members))
            bridges.append(describe_bridges(reading, extraction, members) if extraction else ())
        texts = self.generate([reading.statement for reading in readings], sources, margin)
        return [
            Reasoning(text, tuple(map(reading.concept, range(reading.subgraph.sources))), found)
            for reading, text, found in zip(readings, texts, bridges, strict=True)
        ]

    def generate(
        self, statements: Sequence[str], sources: Sequence[Tokens], margin: float | None = None
    ) -> list[str]:
        """Beam search. With `reject_echoes`, an echo is taken only if no other beam ended."""
        recipe, decode = self.recipe, self.backbone.tokenizer.decode
        searched = beam_search(
            self.backbone, sources, self.adapter(),
            recipe.beams, recipe.max_tokens, recipe.length_penalty, margin,
        )  # fmt: skip
        texts = []
        for statement, found in zip(statements, searched, strict=True):
            ended = (decode(each.tokens) for each in found if each.ended)
            fit = (
                text for text in ended if not (recipe.reject_echoes and is_echo(statement, text))
            )
            texts.append(next(fit, decode(found[0].tokens)))
        return texts
