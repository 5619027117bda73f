"""Skill seeds and the pseudo-labels that they give (section 3.3 of Bao et al. 2023)."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from gumption.errors import InputError
from gumption.storage import ASSETS
from gumption.tables import read_lines

UNKNOWN = "unknown"


def read_seeds(file: str | None) -> dict[str, list[str]]:
    """Each skill's seeds, from a user's TOML file or the packaged one."""
    path = Path(file) if file else ASSETS / "skills.toml"
    try:
        seeds = tomllib.loads("".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    if not seeds or UNKNOWN in seeds:
        raise InputError(f"{path} must list at least one skill, and none named '{UNKNOWN}'")
    for skill, own in seeds.items():
        if not (isinstance(own, list) and own and all(_is_seed(seed) for seed in own)):
            raise InputError(f'{path}: {skill} needs a list of words, such as ["before", "after"]')
    return seeds


def _is_seed(seed: object) -> bool:
    return isinstance(seed, str) and any(character.isalnum() for character in seed)


def _pattern(seed: str) -> str:
    parts = (r"\s+".join(map(re.escape, part.split())) for part in seed.lstrip("*").split("..."))
    return ("" if seed.startswith("*") else r"\b") + r"\b.*?\b".join(parts) + r"\b"


class Seeds:
    """`skills` ends with "unknown"."""

    def __init__(self, seeds: Mapping[str, Sequence[str]]) -> None:
        self.skills = [*seeds, UNKNOWN]
        self._patterns = [_compiled(own) for own in seeds.values()]
        parts = [part for own in seeds.values() for seed in own for part in seed.split("...")]
        self._parts = _compiled([part.strip() for part in parts if _is_seed(part)])

    def labels(self, text: str) -> list[bool]:
        """Whether `text` needs each skill."""
        found = [bool(pattern.search(text.replace("’", "'"))) for pattern in self._patterns]
        return [*found, not any(found)]

    def is_seed(self, word: str) -> bool:
        """Whether one word is a seed, or an end of one with a gap in it."""
        return bool(self._parts.search(word.replace("’", "'")))


def _compiled(seeds: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_pattern, seeds)), re.IGNORECASE)
