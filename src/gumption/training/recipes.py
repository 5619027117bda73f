"""Recipes by name or from a file, with settings changed."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gumption.answerer.recipe import AnswererRecipe
from gumption.backbone.recipe import Recipe
from gumption.errors import InputError
from gumption.explainer.recipe import ExplainerRecipe
from gumption.tables import read_lines

_KINDS: dict[str, type[Recipe]] = {"explainer": ExplainerRecipe, "answerer": AnswererRecipe}
NAMED = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("*/recipes/*.toml"))}


def recipe_text(name: str) -> str:
    """The TOML of a named recipe or a file."""
    path = NAMED.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"the recipe '{name}' is neither a file nor one of {', '.join(NAMED)}")
    return "".join(read_lines(path))


def load_recipe(name: str, changes: Mapping[str, Any], further: bool = False) -> Recipe:
    """A checked recipe, with `changes` in place of its own settings.

    To train a model `further`, those in the recipe's table of that name apply first.
    """
    try:
        settings = tomllib.loads(recipe_text(name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the recipe {name} is not valid TOML: {error}") from error
    later = settings.pop("further", {})
    if not isinstance(later, dict):
        raise InputError(f"the recipe {name} needs a table of settings under 'further'")
    if "data" in changes:
        settings.pop("passes", None)  # they describe the recipe's own data
    settings |= (later if further else {}) | dict(changes)
    if str(settings.get("kind")) not in _KINDS:
        raise InputError(f"the recipe {name} needs a kind: {' or '.join(_KINDS)}")
    try:
        return _KINDS[settings["kind"]](**settings)
    except ValidationError as error:
        problems = (" ".join([*map(str, e["loc"]), f"({e['msg']})"]) for e in error.errors())
        raise InputError(f"the recipe {name} has bad settings: {'; '.join(problems)}") from error
