"""Statements and questions, written out as the backbone's input."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from gumption.answerer.recipe import AnswererRecipe, Form
from gumption.answerer.seeds import Seeds
from gumption.backbone.tokenizer import Tokenizer, Tokens
from gumption.data.examples import YES_NO
from gumption.data.text import tidy

LETTERS = string.ascii_uppercase + "abcdef"


@dataclass(frozen=True)
class Query:
    """`tokens` start with those of the text's words. `choices` are sorted, without repeats."""

    form: Form
    text: str
    tokens: Tokens
    word_lengths: list[int]
    choices: tuple[str, ...]


class QueryWriter:
    """Tokenizes input, and holds it to the limit on tokens."""

    def __init__(self, recipe: AnswererRecipe, tokenizer: Tokenizer, seeds: Seeds) -> None:
        self._recipe, self._tokenizer, self._seeds = recipe, tokenizer, seeds
        self._encode_word = lru_cache(1 << 16)(tokenizer.encode)

    def statement(self, text: str) -> Query:
        """The yes/no question whether one sentence makes sense."""
        self._tokenizer.encode_within_limit(text, "the sentence")
        return self.write("check", text, YES_NO)

    def question(self, text: str, choices: Sequence[str]) -> Query:
        """A multiple-choice question, or with no choices a yes/no one."""
        distinct = sorted(set(choices), key=lambda choice: (choice.casefold(), choice))
        what = "the question, with its choices," if choices else "the question"
        self._tokenizer.encode_within_limit(" ".join([text, *distinct]), what)
        if not choices or [choice.strip().lower() for choice in distinct] == ["no", "yes"]:
            return self.write("yes_no", text, distinct[::-1] or YES_NO)
        return self.write("choice", text, distinct)

    def write(self, form: Form, text: str, choices: Sequence[str]) -> Query:
        """A query from parts that are known to be sound."""
        recipe, encode = self._recipe, self._tokenizer.encode
        text = tidy(text) if recipe.tidy else text
        words = [self._encode_word(word) for word in text.split()]
        tokens = list(chain.from_iterable(words))
        if recipe.static_labels:
            labels = zip(self._seeds.skills, self._seeds.labels(text), strict=True)
            tokens += encode("Skills: " + ", ".join(skill for skill, needed in labels if needed))
        if form == "choice" and recipe.choices_in_input:
            tokens += encode(" ".join(f"{a}: {c}" for a, c in zip(LETTERS, choices, strict=False)))
        elif recipe.sentinels and form != "choice":
            tokens.append(self._tokenizer.special("<extra_id_0>"))
        return Query(form, text, tokens, [len(word) for word in words], tuple(choices))
