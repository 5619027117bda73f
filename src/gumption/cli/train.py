"""`recipes` and `train`."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gumption.cli.options import Device, Json
from gumption.errors import InputError


def recipes(name: Annotated[str | None, Argument(help="The recipe to print.")] = None) -> None:
    """List the recipes, or print one as a file to edit."""
    from gumption.training.recipes import NAMED, recipe_text

    if name:
        print(recipe_text(name), end="")
        return
    for each in NAMED:
        print(f"{each:14}{recipe_text(each).splitlines()[0].removeprefix('# ')}")


def train(
    recipe: Annotated[str, Argument(help="A recipe's name, or a TOML file.")],
    out: Annotated[Path, Option(help="A new or empty folder for the model.")],
    data: Annotated[list[str] | None, Option(help="A benchmark or a file. Repeatable.")] = None,
    backbone: Annotated[str | None, Option(help="A hub model or a folder.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    graph: Annotated[list[str] | None, Option(help="Repeat to train on a mix of graphs.")] = None,
    model: Annotated[Path | None, Option(help="A saved model to train further.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    as_json: Json = False,
    device: Device = "cpu",
) -> None:
    """Train an explainer or an answerer."""
    settings = dict(map(_setting, changes or ())) | ({"backbone": backbone} if backbone else {})
    from gumption.training.run import train as run

    figures = run(
        recipe, out, data=data or (), graphs=graph or (), model=model, settings=settings,
        device=device, resume=resume,
    )  # fmt: skip
    _show_figures(figures, as_json)


def _setting(change: str) -> tuple[str, Any]:
    """A value is read as TOML, or else as bare text."""
    key, equals, value = (part.strip() for part in change.partition("="))
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not '{change}'")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, None if value == "none" else value


def _show_figures(figures: dict[str, float], as_json: bool) -> None:
    if as_json:
        metrics = {name: {"value": round(value, 2)} for name, value in figures.items()}
        print(json.dumps({"metrics": metrics}))
        return
    for name, value in figures.items():
        print(f"{name:26}{value:7.2f}")
