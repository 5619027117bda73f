"""The DSCQA network (section 3 of Bao et al. 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gumption.answerer.prefixes import Prefixes
from gumption.answerer.queries import LETTERS, Query, QueryWriter
from gumption.answerer.recipe import FORMS, AnswererRecipe
from gumption.answerer.seeds import Seeds
from gumption.answerer.sentences import OWN_BACKBONE, SentenceEncoder
from gumption.answerer.skills import Skills
from gumption.backbone.hub import Source
from gumption.backbone.layout import Layout
from gumption.backbone.model import Model
from gumption.backbone.protocol import Adapter
from gumption.backbone.t5 import T5
from gumption.backbone.tokenizer import Tokens
from gumption.data.examples import YES_NO
from gumption.errors import InputError
from gumption.storage import Format


@dataclass
class Output:
    """A batch's results. Padding is minus infinity."""

    logits: Tensor  # [B, choices]
    skill_weights: Tensor | None = None  # [B, skills]
    log_focus: Tensor | None = None  # [B, tokens]
    encoded: tuple[Tensor, Layout] | None = None  # what the focus was taken over


class Answerer(Model[AnswererRecipe]):
    """`learned` holds the seeds, the forms trained on, and the calibration of verdicts."""

    FORMAT = Format("answerer", 1)
    RECIPE = AnswererRecipe

    def __init__(
        self,
        recipe: AnswererRecipe,
        source: Source,
        device: torch.device,
        learned: Mapping[str, Any],
    ) -> None:
        super().__init__(recipe, source, device, learned)
        t5, self.seeds = self.t5, Seeds(self.learned["seeds"])
        self.queries = QueryWriter(recipe, t5.tokenizer, self.seeds)
        encoder = None
        if recipe.uses_skills and recipe.sentence_encoder != OWN_BACKBONE:
            encoder = Source.resolve(recipe.sentence_encoder, learned.get("sentence_revision"))
            self.learned["sentence_revision"] = encoder.revision
        self.embed_sentences = SentenceEncoder(encoder, t5, recipe.sentence_layers)
        self.skill_names = self.seeds.skills if recipe.skill_classes else ["all"]
        self.skills = None
        if recipe.uses_skills:
            self.skills = Skills(
                recipe, len(self.skill_names), self.embed_sentences.width, t5.width
            )
        width = self.skills.width if self.skills else 0
        self.encoder_prefixes = Prefixes(recipe, t5.encoder, width)
        self.decoder_prefixes = Prefixes(recipe, t5.decoder, width)
        self.to(device)

    @property
    def t5(self) -> T5:
        if not isinstance(self.backbone, T5):
            raise InputError(f"the answerer needs a T5 backbone, not {self.backbone.source.name}")
        return self.backbone

    def skill_labels(self, texts: Sequence[str]) -> Tensor:
        """The pseudo-labels, [texts, skills]."""
        labels = [self.seeds.labels(t) if self.recipe.skill_classes else [True] for t in texts]
        return torch.tensor(labels, dtype=torch.float32, device=self.device)

    @torch.no_grad()
    def start_from_prompts(self) -> None:
        """Set the prefixes to the keys and values of the prompts, repeated or cut to fit."""
        length = self.recipe.general_prefix + self.recipe.dynamic_prefix
        prompts = [self.t5.tokenizer.encode(self.recipe.prompts[form]) for form in FORMS]
        found = [self.t5.keys_and_values((prompt * length)[-length:]) for prompt in prompts]
        self.encoder_prefixes.start_from([encoder for encoder, _ in found])
        self.decoder_prefixes.start_from([decoder for _, decoder in found])

    def forward(self, queries: Sequence[Query]) -> Output:
        """Score the choices of queries that all have one form."""
        form, skills, output = queries[0].form, self.skills, Output(torch.empty(0))
        dynamic = None
        if skills and self.recipe.dynamic_prefix:
            sentences = self.embed_sentences([query.text for query in queries])
            dynamic, output.skill_weights = skills.dynamic_skill(sentences)

        def reweigh(states: Tensor, layout: Layout) -> Tensor:
            if not (skills and self.recipe.keyword_focus):
                return states
            output.encoded, output.log_focus = (
                (states, layout),
                skills.keyword_focus(states, layout),
            )
            return states * (1 + layout.pack(output.log_focus).exp())[:, None]

        prefixes = self.encoder_prefixes(form, dynamic), self.decoder_prefixes(form, dynamic)
        adapter = Adapter({}, *prefixes, reweigh)
        if self.scores_texts(form):
            output.logits = self._score_texts(queries, adapter)
        else:
            output.logits = self._score_labels(queries, adapter)
        return output

    def scores_texts(self, form: str) -> bool:
        """Whether choices are scored by their own text, as the paper does, or by a label."""
        return form == "choice" and not self.recipe.choices_in_input

    def _sentinels(self, number: int) -> Tokens:
        return [self.t5.tokenizer.special(f"<extra_id_{number}>")] if self.recipe.sentinels else []

    def _score_texts(self, queries: Sequence[Query], adapter: Adapter) -> Tensor:
        """Minus each choice's mean token loss."""
        encode, before, after = self.t5.tokenizer.encode, self._sentinels(0), self._sentinels(1)
        targets = [[before + encode(choice) + after for choice in q.choices] for q in queries]
        losses = self.t5.target_losses([query.tokens for query in queries], targets, adapter)
        means = losses / losses.new_tensor([len(target) + 1 for own in targets for target in own])
        return pad_sequence(list((-means).split([len(own) for own in targets])), True, -torch.inf)

    def _score_labels(self, queries: Sequence[Query], adapter: Adapter) -> Tensor:
        """The logits of "yes" and "no", or of the choices' letters, and of no other token."""
        t5, choices = self.t5, Layout([len(query.choices) for query in queries], self.device)
        labels = LETTERS[: choices.longest] if queries[0].form == "choice" else YES_NO
        wanted = torch.tensor([t5.tokenizer.encode(label)[-1] for label in labels])
        memory = t5.read([query.tokens for query in queries], adapter)
        states, layout = t5.run_decoder(memory, [[self._sentinels(0)]] * len(queries), adapter)
        return layout.pad(states)[:, -1] @ t5.head.rows(wanted).T + choices.mask()
