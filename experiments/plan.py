"""Every run of the queue, in order.

Runs that are compared share a budget: the same examples, steps and rate, not the same minutes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from experiments.baselines.recipe import BaselineRecipe
from gumption.backbone.recipe import Recipe
from gumption.training.recipes import load_recipe

Settings = Mapping[str, Any]

QUESTION_SETS = ("csqa2", "csqa")
BASELINES: dict[str, Settings] = {
    "seq2seq": {},
    "memnet": {},
    "transformer": {"learning_rate": 1e-3},
}
NO_CONCEPTS = {"concepts": 0}
BRIDGE_ABLATIONS: dict[str, Settings] = {
    "no-context": {"context_embedding": False},
    "no-distance": {"distance_embedding": False},
    "no-routing": {"path_routing": False},
    "two-hops": {"hops": 2},
    "one-hop": {"hops": 1},
}
CONCEPT_COUNTS = (1, 2, 3, 4, 5)
NO_SKILLS = {"dynamic_prefix": 0, "keyword_focus": False}
DSCQA_ABLATIONS: dict[str, Settings] = {
    "no-dynamic-prefix": {"dynamic_prefix": 0},
    "no-reweighting": {"keyword_focus": False},
    "no-classes": {"skill_classes": False},
    "static-labels": NO_SKILLS | {"static_labels": True},
}
FINE_TUNING = NO_SKILLS | {"general_prefix": 0, "fine_tune": True}
PREFIX_LENGTHS = (2, 5, 10)

_SHORT_BRIDGE = {"epochs": 0.5, "validations": 1, "held_out": 100}
_QUESTION_BUDGETS: dict[str, Settings] = {
    "csqa2": {},
    "csqa": {"epochs": 3.5, "learning_rate": 2e-3},
}
_SMALL_T5 = {
    "backbone": "google-t5/t5-base",
    "sentence_encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "validations": 1,
    "held_out": 200,
}
_SMALL_EPOCHS = {"csqa2": 2.5, "csqa": 1.5}  # CSQA2 learns at a lower rate
_FINE_TUNING_RATE = 2e-4
_PREFIX_MINUTES = {"csqa2": 9, "csqa": 6}
_FINE_TUNING_MINUTES = {"csqa2": 25, "csqa": 15}


@dataclass(frozen=True)
class Run:
    """`base` is a named recipe or a baseline, and `minutes` a rough time on two cores.

    `concept_counts` are the values of K2 to decode with, once it is trained.
    """

    name: str
    base: str
    data: str
    minutes: int
    changes: Settings = field(default_factory=dict)
    concept_counts: tuple[int, ...] = ()

    @property
    def split(self) -> str:
        """The split that the paper reports, of those with public labels."""
        return "test" if self.data == "eg" else "dev"

    def settings(self, seed: int) -> dict[str, Any]:
        return {**self.changes, "data": [self.data], "seed": seed}

    def recipe(self, seed: int) -> Recipe:
        if self.base in BASELINES:
            return BaselineRecipe.model_validate({"kind": self.base, **self.settings(seed)})
        return load_recipe(self.base, self.settings(seed))


def plan(paper: bool = False) -> list[Run]:
    """The six headline runs, then the rest. With `paper`, all take the papers' own settings."""
    return [*_headlines(paper), *_short_bridge(paper), *_small_dscqa(paper)]


def _headlines(paper: bool) -> Iterator[Run]:
    bridge, dscqa = ("bridge-paper", "dscqa-paper") if paper else ("bridge-cpu", "dscqa-cpu")
    yield Run("bridge", bridge, "eg", 70, concept_counts=CONCEPT_COUNTS)
    yield Run("gpt2", bridge, "eg", 35, NO_CONCEPTS)
    for data in QUESTION_SETS:
        budget = {} if paper else _QUESTION_BUDGETS[data]
        yield Run(f"{data}-dscqa", dscqa, data, 45, budget)
        yield Run(f"{data}-prefix", dscqa, data, 35, {**budget, **NO_SKILLS})


def _short_bridge(paper: bool) -> Iterator[Run]:
    base, budget = ("bridge-paper", {}) if paper else ("bridge-cpu", _SHORT_BRIDGE)
    for name, changes in {"bridge": {}, "gpt2": NO_CONCEPTS, **BRIDGE_ABLATIONS}.items():
        yield Run(f"short-{name}", base, "eg", 13, {**budget, **changes})
    for name, changes in BASELINES.items():
        yield Run(name, name, "eg", 12, changes)


def _small_dscqa(paper: bool) -> Iterator[Run]:
    base = "dscqa-paper" if paper else "dscqa-cpu"
    rate = {} if paper else {"learning_rate": _FINE_TUNING_RATE}
    variants: dict[str, Settings] = {
        "dscqa": {},
        "prefix": NO_SKILLS,
        "fine-tuning": FINE_TUNING | rate,
    }
    lengths: dict[str, Settings] = {
        f"length-{length}": {"dynamic_prefix": length} for length in PREFIX_LENGTHS
    }
    for group in (variants | DSCQA_ABLATIONS, lengths):
        for data in QUESTION_SETS:
            small = {**_QUESTION_BUDGETS[data], **_SMALL_T5, "epochs": _SMALL_EPOCHS[data]}
            budget = {} if paper else small
            for name, changes in group.items():
                minutes = (_FINE_TUNING_MINUTES if name == "fine-tuning" else _PREFIX_MINUTES)[data]
                yield Run(f"{data}-small-{name}", base, data, minutes, {**budget, **changes})
