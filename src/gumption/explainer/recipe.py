"""The explainer's settings. The defaults are the paper's (section 4.3)."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gumption.backbone.recipe import Recipe, Share
from gumption.graph.relations import GROUPS


class ExplainerRecipe(Recipe):
    """Each field is described in docs/training.md."""

    kind: Literal["explainer"] = "explainer"

    # Retrieval, section 3.3
    hops: PositiveInt = 3
    breadth: PositiveInt = 300
    relations: dict[str, list[str]] = GROUPS
    skipped_relations: list[str] = ["HasContext"]
    vocabulary: Literal["train", "all"] = "train"

    # Extraction, sections 3.4 and 3.5
    encoder_layers: PositiveInt | None = None
    width: PositiveInt | None = None
    pooling: Literal["max", "mean"] = "max"
    dropout: Share = 0.0
    context_embedding: bool = True
    distance_embedding: bool = True
    walk_features: bool = False
    path_routing: bool = True
    routed: PositiveInt = 30
    concepts: NonNegativeInt = 3

    # Generation, section 3.6
    lora_rank: NonNegativeInt = 0
    lora_layers: str = "qkv|cross_q|cross_kv|feed_out"
    beams: PositiveInt = 3
    length_penalty: NonNegativeFloat = 1.0
    beam_margin: NonNegativeFloat | None = None
    reject_echoes: bool = False
    max_tokens: PositiveInt = 40

    # Training, section 3.7
    triple_weight: NonNegativeFloat = 1.0
    concept_weight: NonNegativeFloat = 1.0
    warm_start_epochs: NonNegativeFloat = 0.0
    extractor_epochs: NonNegativeFloat = 0.0
    extractor_rate: PositiveFloat = 5e-4
    joint_extractor_rate: PositiveFloat | None = None
    targets: PositiveInt | None = None
    concept_noise: Share = 0.0
    distil_beams: NonNegativeInt = 0
    distil_critic: str | None = None
    keep_best_by: Literal["bleu4", "loss"] = "bleu4"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.fine_tune and not self.lora_rank:
            raise ValueError("the generator learns nothing: set fine_tune or lora_rank")
        if "RelatedTo" not in self.relations:
            raise ValueError("relations needs a RelatedTo group, which takes unlisted relations")
        return self
