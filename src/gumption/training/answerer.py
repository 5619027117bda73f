"""The answerer's stages of training."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from gumption.answerer.answering import Reply, reply
from gumption.answerer.calibration import Scored
from gumption.answerer.losses import answer_loss, skill_loss
from gumption.answerer.model import Answerer
from gumption.answerer.queries import Query
from gumption.answerer.sentences import OWN_BACKBONE
from gumption.data.examples import Example, Labelled, Question
from gumption.data.text import require_choices
from gumption.errors import InputError
from gumption.evaluation.metrics import accuracy
from gumption.training.loop import Figures, Stage
from gumption.training.order import shuffled_batches, shuffled_epochs
from gumption.training.thresholds import fit_verdicts, verdict_figures

log = logging.getLogger("gumption")
_SKILL_BATCH = 128
_SKILL_RATE = 2e-3
_COLLAPSED = 0.95


@dataclass(frozen=True)
class _Item:
    query: Query
    answer: int
    group: str


def _item(model: Answerer, example: Example) -> _Item:
    try:
        if isinstance(example, Labelled):
            return _Item(model.queries.statement(example.text), 1 - example.sensible, example.group)
        assert isinstance(example, Question)
        query = model.queries.question(example.text, require_choices(example.choices))
    except InputError as error:
        raise InputError(f"'{example.text[:40]}': {error}") from error
    return _Item(query, query.choices.index(example.answer), example.group)


class AnswererTraining:
    """Batches hold one form of question, and keep the examples of a group together."""

    def __init__(
        self,
        model: Answerer,
        train: Sequence[Sequence[Example]],
        held: Sequence[Sequence[Example]],
    ) -> None:
        self.model, recipe = model, model.recipe
        self.train, self.held = (
            {
                name: [_item(model, e) for e in own]
                for name, own in zip(recipe.data, part, strict=True)
            }
            for part in (train, held)
        )
        forms = {item.query.form for item in chain(*self.train.values())}
        model.learned["forms"] = sorted(forms.union(model.learned.get("forms", ())))

    def stages(self, fresh: bool) -> list[Stage]:
        """A model that is not `fresh` keeps its skill vectors and prefixes to go on from."""
        model, recipe, stages = self.model, self.model.recipe, []
        if fresh and recipe.prompts:
            model.start_from_prompts()
        if fresh and model.skills:
            stages += self._fit_skills()
        named = dict(model.named_parameters())
        if not recipe.tune_shared:
            for name, weight in named.items():
                weight.requires_grad_(".general." in name)
        of_skills = [name for name in named if name.startswith("skills") or "dynamic_in" in name]
        groups = [
            ([named.pop(name) for name in of_skills], recipe.skill_rate or recipe.learning_rate),
            (list(named.values()), recipe.learning_rate),
        ]

        def loss(batch: Sequence[_Item]) -> Tensor:
            return answer_loss(model, [item.query for item in batch], [i.answer for i in batch])

        return [*stages, Stage("answerer", self.batches(), groups, loss, self.validate)]

    def _fit_skills(self) -> list[Stage]:
        """Set the skill vectors. The stage, if any, teaches the attention the pseudo-labels."""
        model, recipe, skills = self.model, self.model.recipe, self.model.skills
        assert skills
        texts = [item.query.text for item in chain(*self.train.values(), *self.held.values())]
        count = sum(map(len, self.train.values()))
        # A backbone that is tuned changes the vectors that it gives.
        changing = recipe.fine_tune and recipe.sentence_encoder == OWN_BACKBONE
        encoder = model.eval().embed_sentences
        sentences = encoder(texts) if changing else encoder.remember(texts)
        labels = model.skill_labels(texts)
        skills.fit(sentences[:count], labels[:count])
        batches = shuffled_batches(count, recipe.skill_epochs, _SKILL_BATCH, recipe.seed)

        def loss(batch: Sequence[tuple[int, int]]) -> Tensor:
            rows = [index for _, index in batch]
            return skill_loss(skills.dynamic_skill(sentences[rows])[1], labels[rows])

        def validate() -> tuple[float, Figures]:
            heaviest = skills.dynamic_skill(sentences[count:])[1].argmax(1, keepdim=True)
            agreement = 100 * labels[count:].gather(1, heaviest).mean().item()
            return agreement, {"agreement with the seeds": agreement}

        groups = [(list(skills.parameters()), _SKILL_RATE)]
        return [Stage("skills", batches, groups, loss, validate)] if batches else []

    def batches(self) -> list[list[_Item]]:
        """The data sets, each passed over as often as the recipe says, evenly interleaved."""
        recipe = self.model.recipe
        placed: list[tuple[float, list[_Item]]] = []
        for name, items in self.train.items():
            by_group: dict[tuple[str, str], list[_Item]] = {}
            for item in items:
                by_group.setdefault((item.group, item.query.form), []).append(item)
            groups = list(by_group.values())
            epochs = recipe.epochs * recipe.passes.get(name, 1)
            order = shuffled_epochs(len(groups), epochs, recipe.seed)
            placed += [(place / len(order), groups[i]) for place, (_, i) in enumerate(order)]
        batches: list[list[_Item]] = []
        filling: dict[str, list[_Item]] = {}
        for _, group in sorted(placed, key=lambda each: each[0]):
            batch = filling.setdefault(group[0].query.form, [])
            batch += group
            tokens = sum(len(item.query.tokens) + 1 for item in batch)
            if len(batch) >= recipe.batch_size or tokens >= (recipe.batch_tokens or torch.inf):
                batches.append(filling.pop(group[0].query.form))
        return [*batches, *filling.values()]

    def validate(self, refit: bool = True) -> tuple[float, Figures]:
        """Mean accuracy, and each data set's figures. Refitting verdicts makes any save whole."""
        model, figures, checked = self.model, dict[str, Figures](), dict[str, Scored]()
        for number, (name, items) in enumerate(self.held.items(), 1):
            label = f"{number}. {Path(name).name} " if len(self.held) > 1 else ""
            if items[0].query.form != "check":  # calibration needs every statement
                items = items[: model.recipe.validation_questions]
            replies = reply(model, [item.query for item in items])
            found, wanted = list(map(_place, replies, items)), [item.answer for item in items]
            figures[label] = {"accuracy": accuracy(found, wanted)}
            if refit and _share_of_commonest(found) >= _COLLAPSED > _share_of_commonest(wanted):
                log.warning(
                    "The model has collapsed: it gives one answer to nearly all of %s.", name
                )
            if items[0].query.form == "check":
                checked[label] = [each.log_odds for each in replies], [not a for a in wanted]
        if checked and refit:
            fit_verdicts(model, list(checked.values()))
        figures |= {label: verdict_figures(model, scored) for label, scored in checked.items()}
        flat = {label + key: value for label, own in figures.items() for key, value in own.items()}
        return fmean(own["accuracy"] for own in figures.values()), flat


def _place(found: Reply, item: _Item) -> int:
    return item.query.choices.index(found.answer)


def _share_of_commonest(answers: Sequence[int]) -> float:
    return max(Counter(answers).values()) / len(answers)
