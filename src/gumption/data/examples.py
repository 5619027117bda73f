"""Labelled examples, and the slice of them that is held out from training."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import TypeVar

from gumption.errors import InputError

YES_NO = ("yes", "no")
TRUTH = dict.fromkeys(("yes", "y", "true", "t", "1"), True)
TRUTH |= dict.fromkeys(("no", "n", "false", "f", "0"), False)


@dataclass(frozen=True)
class Example:
    """Examples of one `group` are about the same statement, and are held out together."""

    text: str
    group: str


@dataclass(frozen=True)
class Explained(Example):
    """A statement that makes no sense. `preferred` is an extra explanation to train on."""

    references: tuple[str, ...]
    preferred: str | None = None


@dataclass(frozen=True)
class Labelled(Example):
    """A statement that does or does not make sense. `pair` joins it to its opposite."""

    sensible: bool
    pair: str | None = None


@dataclass(frozen=True)
class Question(Example):
    """A question. With no choices, its answer is "yes" or "no"."""

    choices: tuple[str, ...]
    answer: str


E = TypeVar("E", bound=Example)


def group_key(text: str) -> str:
    """The same for texts that differ only in case, spacing and punctuation."""
    return re.sub(r"\W", "", text.lower())


def fingerprint(examples: Sequence[Example]) -> str:
    """A SHA-256 of the examples."""
    return hashlib.sha256(repr([astuple(example) for example in examples]).encode()).hexdigest()


def hold_out(datasets: Sequence[Sequence[E]], groups: int) -> tuple[list[list[E]], list[list[E]]]:
    """Each data set's training and held-out examples.

    Each gives up to `groups` groups, and at most a fifth of those it has. What any of them holds
    out is trained on in none.
    """
    chosen: set[str] = set()
    for examples in datasets:
        names = sorted({each.group for each in examples}, key=_shuffled)
        if len(names) < 2:
            raise InputError("training needs at least two different statements or questions")
        chosen.update(names[: min(groups, math.ceil(len(names) / 5))])
    held = [[each for each in examples if each.group in chosen] for examples in datasets]
    chosen.update(group_key(each.text) for examples in held for each in examples)
    kept = [
        [each for each in examples if chosen.isdisjoint((each.group, group_key(each.text)))]
        for examples in datasets
    ]
    return kept, held


def require_both_labels(datasets: Sequence[Sequence[Example]], where: str) -> None:
    """Refuse labelled statements that are all of one kind. `where` is what they would be."""
    labels = {each.sensible for own in datasets for each in own if isinstance(each, Labelled)}
    if len(labels) == 1:
        missing = "nonsense" if labels.pop() else "sensible"
        raise InputError(f"no {missing} statement would be {where}: add more of them")


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
