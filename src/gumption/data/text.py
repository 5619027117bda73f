"""Users' text, made ready for a model."""

import unicodedata

from gumption.errors import InputError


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


def tidy(text: str) -> str:
    """One spelling for the ways a sentence gets typed: spacing, capitals and the last stop."""
    text = " ".join(text.split())
    if text.isupper():
        text = text.lower()
    return text[:1].upper() + text[1:] + ("." if text[-1:].isalnum() else "")
