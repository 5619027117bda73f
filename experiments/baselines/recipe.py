"""The small baselines' settings. The paper gives none but the beam."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from gumption.backbone.recipe import Recipe, Share


class BaselineRecipe(Recipe):
    """`backbone` lends only its tokenizer."""

    kind: Literal["seq2seq", "memnet", "transformer"]
    backbone: str = "openai-community/gpt2"
    width: PositiveInt = 256
    layers: PositiveInt = 2  # of each of the Transformer's stacks
    dropout: Share = 0.2
    beams: PositiveInt = 3
    max_tokens: PositiveInt = 40

    epochs: PositiveFloat = 7
    batch_size: PositiveInt = 22
    learning_rate: PositiveFloat = 2e-3
    warmup: Share = 0.1
    held_out: PositiveInt = 300
    validations: PositiveInt = 4
    checkpoint_every: PositiveInt = 300
