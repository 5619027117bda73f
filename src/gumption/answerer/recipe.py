"""The answerer's settings. The defaults are the paper's (section 4.3)."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from gumption.backbone.recipe import Recipe, Share

Form = Literal["check", "yes_no", "choice"]
FORMS: tuple[Form, ...] = ("check", "yes_no", "choice")


class AnswererRecipe(Recipe):
    """Each field is described in docs/training.md."""

    kind: Literal["answerer"] = "answerer"

    # Input and output
    sentinels: bool = True
    choices_in_input: bool = False

    # Skills, sections 3.3 and 3.4
    seeds: str | None = None
    sentence_encoder: str = "sentence-transformers/sentence-t5-base"
    sentence_layers: PositiveInt = 1
    skill_width: PositiveInt | None = None
    skill_classes: bool = True
    static_labels: bool = False
    skill_heads: PositiveInt = 12
    skill_temperature: PositiveFloat = 0.2

    # Prefixes and focus, section 3.5
    general_prefix: NonNegativeInt = 100
    general_bottleneck: NonNegativeInt = 512
    prompts: dict[Form, str] = {}
    dynamic_prefix: NonNegativeInt = 1
    dynamic_bottleneck: PositiveInt = 512
    prefix_dropout: Share = 0.5
    keyword_focus: bool = True
    focus_heads: PositiveInt = 8

    # Training
    passes: dict[str, PositiveFloat] = {}
    batch_tokens: PositiveInt | None = None
    skill_rate: PositiveFloat | None = None
    skill_epochs: NonNegativeFloat = 0.0
    seed_weight: NonNegativeFloat = 0.0
    tune_shared: bool = True
    validation_questions: PositiveInt | None = None

    # Verdicts
    false_alarms: Share = 0.05
    unsure: Share = 0.12
    nonsense_share: float | None = Field(None, gt=0, lt=1)

    @property
    def uses_skills(self) -> bool:
        return self.keyword_focus or self.dynamic_prefix > 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.fine_tune or self.general_prefix or self.uses_skills):
            raise ValueError("nothing is trained: set fine_tune, a prefix or keyword_focus")
        if not (self.tune_shared or self.general_prefix):
            raise ValueError("nothing is trained: set tune_shared or a general prefix")
        if self.prompts and (self.general_bottleneck or set(self.prompts) != set(FORMS)):
            raise ValueError(f"prompts needs general_bottleneck = 0 and each of {', '.join(FORMS)}")
        if unknown := set(self.passes) - set(self.data):
            raise ValueError(f"{', '.join(sorted(unknown))} is in passes and not in data")
        if not all(prompt.strip() for prompt in self.prompts.values()):
            raise ValueError("a prompt is empty")
        return self
