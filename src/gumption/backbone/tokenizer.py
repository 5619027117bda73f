"""Text to tokens, without losing characters or letting text act as a control token."""

import unicodedata
from functools import cache
from pathlib import Path

import tokenizers
from anyascii import anyascii

from gumption.errors import InputError, StorageError

Tokens = list[int]
MAX_TOKENS = 512
_MAX_CHARACTERS = 32 * MAX_TOKENS  # refuse a book without tokenizing it

# What T5's vocabulary lacks and anyascii leaves alone or blurs.
_SPELLED = {
    "<": " less than ", "≤": " at most ", "≥": " at least ", "≠": " is not ", "×": " times ",
    "÷": " divided by ", "~": " about ", "^": " to the power ", "{": "(", "}": ")", "\\": "/",
    "`": "'",
}  # fmt: skip


class Tokenizer:
    """A backbone's tokenizer."""

    def __init__(self, path: Path) -> None:
        try:
            self._inner = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # tokenizers raises nothing narrower
            raise StorageError(f"{path} is damaged: {error}") from error
        self._inner.no_padding()
        self._inner.no_truncation()
        self._inner.encode_special_tokens = True
        self._unknown = self._inner.token_to_id("<unk>")
        self._spell = cache(self._spell_character)

    def _ids(self, text: str) -> Tokens:
        return list(self._inner.encode(text, add_special_tokens=False).ids)

    def _knows(self, character: str) -> bool:
        return character.isspace() or self._unknown not in self._ids(character)

    def _spell_character(self, character: str) -> str:
        if self._knows(character):
            return character
        spelled = _SPELLED.get(character) or anyascii(character)
        return "".join(part if self._knows(part) else _SPELLED.get(part, "") for part in spelled)

    def loses(self, text: str) -> bool:
        """Whether `text` has a visible character that cannot be spelled in the vocabulary."""
        lost = (character for character in set(text) if not self._spell(character))
        return any(unicodedata.category(each) not in ("Cc", "Cf", "Mn") for each in lost)

    def encode(self, text: str) -> Tokens:
        """The tokens of `text` as it would follow a space."""
        return self._ids(" " + " ".join("".join(map(self._spell, text)).split()))

    def encode_within_limit(self, text: str, what: str) -> Tokens:
        """Like `encode`, but refuse text past the limit. `what` names it in the message."""
        if len(text) > _MAX_CHARACTERS:
            raise InputError(
                f"{what} has {len(text):,} characters; the limit is {MAX_TOKENS} tokens"
            )
        tokens = self.encode(text)
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"{what} has {len(tokens)} tokens; the limit is {MAX_TOKENS}")
        return tokens

    def decode(self, tokens: Tokens) -> str:
        """The text of `tokens`, on one line."""
        return " ".join(self._inner.decode(tokens).split())

    def special(self, name: str) -> int:
        """The id of a control token, such as T5's sentinels."""
        token: int | None = self._inner.token_to_id(name)
        if token is None:
            raise InputError(f"the backbone's vocabulary has no {name}")
        return token
