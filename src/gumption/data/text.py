"""Users' text, made ready for a model."""

import unicodedata
from collections.abc import Iterable

from gumption.errors import InputError

MAX_CHOICES = 32
_KEYBOARD = str.maketrans("‘’“”–", "''\"\"-")  # undoes a word processor's replacements


def require_text(value: object, what: str) -> str:
    """`value`, if it is text with something visible in it. `what` names it in the message."""
    if not isinstance(value, str):
        found = "missing" if value is None else f"{type(value).__name__}, not text"
        raise InputError(f"{what} is {found}")
    if all(unicodedata.category(character)[0] in "CZ" for character in value):
        raise InputError(f"{what} is empty")
    try:
        value.encode()
    except UnicodeError:
        raise InputError(f"{what} is not valid Unicode") from None
    return value


def require_choices(choices: object) -> list[str]:
    """`choices` as a list, if there are none or a number within the limits, all of them text."""
    if choices is None:
        return []
    if isinstance(choices, str) or not isinstance(choices, Iterable):
        raise InputError(f"the choices must be a list of texts, not {type(choices).__name__}")
    listed = list(choices)
    if len(listed) == 1 or len(listed) > MAX_CHOICES:
        raise InputError(f"a question takes 2 to {MAX_CHOICES} choices, not {len(listed)}")
    return [require_text(choice, f"choice {number}") for number, choice in enumerate(listed, 1)]


def tidy(text: str) -> str:
    """One spelling for the ways a sentence gets typed: spaces, quotes, capitals, the last stop."""
    text = " ".join(text.translate(_KEYBOARD).split())
    if text.isupper():
        text = text.lower()
    return text[:1].upper() + text[1:] + ("." if text[-1:].isalnum() else "")
