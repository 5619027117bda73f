"""`recipes` and `train`."""

import json
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gumption.cli.file_options import Column, LabelColumn, SensibleValue, Sheet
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
    fresh: Annotated[bool, Option("--fresh", help="Do not start from the shipped model.")] = False,
    thresholds_only: Annotated[
        bool, Option("--thresholds-only", help="Refit the verdicts, and train nothing.")
    ] = False,
    column: Column = None,
    sheet: Sheet = None,
    label_column: LabelColumn = None,
    sensible_value: SensibleValue = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    as_json: Json = False,
    device: Device = "cpu",
) -> None:
    """Train an explainer or an answerer."""
    settings = dict(map(_setting, changes or ())) | ({"backbone": backbone} if backbone else {})
    from gumption.data.files import Reading
    from gumption.training.run import train as run

    figures = run(
        recipe, out, data=data or (), graphs=graph or (), model=model, settings=settings,
        reading=Reading(column, sheet, label_column, sensible_value), fresh=fresh,
        thresholds_only=thresholds_only, device=device, resume=resume,
    )  # fmt: skip
    if os.environ.get("RANK", "0") == "0":  # of several processes, the first speaks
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
    names = [name for name in figures if not name.startswith("before: ")]
    columns = {"before": "before: ", "after": ""} if len(names) < len(figures) else {"value": ""}
    width = max(map(len, names))
    print(" " * width + "".join(f"{title:>9}" for title in columns))
    for name in names:
        print(
            f"{name:{width}}" + "".join(f"{figures[key + name]:9.2f}" for key in columns.values())
        )
