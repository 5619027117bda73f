"""The explainer's stages of training."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from statistics import fmean

from torch import Tensor

from gumption.data.examples import Explained
from gumption.errors import InputError
from gumption.evaluation.explanations import explanation_metrics
from gumption.evaluation.metrics import bridge_hit_rate
from gumption.explainer.losses import explanations, joint_loss
from gumption.explainer.model import Explainer
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.words import split_words
from gumption.training.distil import Batch, distilled
from gumption.training.loop import Figures, Stage
from gumption.training.order import shuffled_batches
from gumption.training.warm_start import WarmStart

_VALIDATION_BATCH = 32


def training_vocabulary(examples: Sequence[Explained], graphs: Sequence[Graph]) -> list[str]:
    """The concepts that the examples mention."""
    texts = {text for each in examples for text in (each.text, *explanations(each))}
    names = {graph.concept(c) for graph in graphs for text in texts for c in ground(graph, text)}
    return sorted({" ".join(split_words(name)) for name in names})


class ExplainerTraining:
    """Each statement meets the graphs in turn, so that the model depends on none of them."""

    def __init__(
        self,
        model: Explainer,
        train: Sequence[Explained],
        held: Sequence[Explained],
        graphs: Sequence[Graph],
    ) -> None:
        self.model, self.train, self.graphs = model, train, graphs
        self.held = {graph: held[index :: len(graphs)] for index, graph in enumerate(graphs)}
        for example in chain(train, held):
            for text in (example.text, *explanations(example)):
                model.backbone.tokenizer.encode_within_limit(text, f"'{text[:40]}...'")

    def stages(self, fresh: bool) -> list[Stage]:
        """The joint loss, after any stages for the extractor of a `fresh` model."""
        model, recipe = self.model, self.model.recipe
        extractor = list(model.extractor.parameters())
        generator = [p for name, p in model.named_parameters() if not name.startswith("extractor")]
        rate = recipe.joint_extractor_rate or recipe.learning_rate
        groups = [(generator, recipe.learning_rate), (extractor, rate)]
        batches, loss = self.batches(recipe.epochs), partial(self._loss, generate=True)
        if recipe.distil_beams:
            if fresh:
                raise InputError("distil_beams needs a trained model to go on from")
            batches = distilled(model, batches)
        stages = [Stage("explainer", batches, groups, loss, self.validate)]
        if fresh and recipe.extractor_epochs and recipe.concepts:
            batches, loss = (
                self.batches(recipe.extractor_epochs),
                partial(self._loss, generate=False),
            )
            walks = list(model.extractor.walks.parameters())
            rest = [p for name, p in model.extractor.named_parameters() if "walks" not in name]
            # The few weights on graph features start from nothing and have far to go.
            groups = [(rest, recipe.extractor_rate), (walks, 30 * recipe.extractor_rate)]
            stages.insert(0, Stage("extractor", batches, groups, loss, self._validate_extractor))
        if fresh and recipe.warm_start_epochs and recipe.concepts:
            stages.insert(0, WarmStart(model, self.train, list(chain(*self.held.values()))).stage())
        return stages

    def batches(self, epochs: float) -> list[Batch]:
        """The batches of a stage, in order."""
        recipe, graphs = self.model.recipe, self.graphs
        return [
            [(self.train[i], graphs[(i + epoch) % len(graphs)]) for epoch, i in batch]
            for batch in shuffled_batches(len(self.train), epochs, recipe.batch_size, recipe.seed)
        ]

    def _loss(self, batch: Sequence[tuple[Explained, Graph]], generate: bool) -> Tensor:
        return joint_loss(self.model, batch, generate=generate).total(self.model.recipe)

    def _held_batches(self) -> list[Batch]:
        held = [(example, graph) for graph, own in self.held.items() for example in own]
        return [held[i : i + _VALIDATION_BATCH] for i in range(0, len(held), _VALIDATION_BATCH)]

    def _validate_extractor(self) -> tuple[float, Figures]:
        model, examples, bridges, losses = self.model, [], [], []
        for batch in self._held_batches():
            readings = [model.read(example.text, graph) for example, graph in batch]
            for reading, found in zip(readings, model.extract(readings), strict=True):
                bridges.append([reading.concept(pick) for pick in model.select(reading, found)])
            examples += [example for example, _ in batch]
            losses.append(joint_loss(model, batch, generate=False).total(model.recipe).item())
        hits = bridge_hit_rate(
            [e.text for e in examples], bridges, [e.references for e in examples]
        )
        return -fmean(losses), {"loss": fmean(losses), "bridge_hit_rate": hits}

    def validate(self) -> tuple[float, Figures]:
        """The score that picks the best model, and figures on the held-out statements."""
        model = self.model
        loss = fmean(joint_loss(model, batch).generation.item() for batch in self._held_batches())
        found = [
            reasoning
            for graph, own in self.held.items()
            for reasoning in model.explain([example.text for example in own], graph)
        ]
        figures = {"loss": loss, **explanation_metrics(list(chain(*self.held.values())), found)}
        return -loss if model.recipe.keep_best_by == "loss" else figures["bleu4"], figures
