"""The settings that every recipe has."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

Precision = Literal["auto", "int8", "bfloat16", "float32"]
Share = Annotated[float, Field(ge=0, le=1)]


class Recipe(BaseModel):
    """Everything that decides what a training run produces. See docs/training.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: str
    backbone: str
    data: list[str] = Field(min_length=1)
    precision: Precision = "auto"
    fine_tune: bool = False
    tidy: bool = False
    epochs: PositiveFloat
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    warmup: Share = 0.1
    decay: bool = True
    weight_decay: NonNegativeFloat = 0.0
    max_gradient_norm: PositiveFloat = 1.0
    seed: int = Field(0, ge=0, lt=2**31)
    held_out: PositiveInt = 400
    validations: PositiveInt = 4
    checkpoint_every: PositiveInt = 50
