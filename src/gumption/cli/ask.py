"""`check`, `explain` and `answer`."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer

from gumption.cli.options import Device, GraphName, Json, Models, Statements, Threshold
from gumption.drawing.text import describe
from gumption.engine import Gumption
from gumption.results import Failure, Result


def check(
    texts: Statements,
    threshold: Threshold = None,
    as_json: Json = False,
    model: Models = None,
    device: Device = "cpu",
) -> None:
    """Say whether text makes sense."""
    engine = Gumption(model=model or (), device=device)
    _show(engine.check(_one_or_many(texts), threshold=threshold), as_json)


def explain(
    texts: Statements,
    force: Annotated[bool, typer.Option("--force", help="Explain even sensible text.")] = False,
    threshold: Threshold = None,
    as_json: Json = False,
    graph: GraphName = None,
    model: Models = None,
    device: Device = "cpu",
) -> None:
    """Explain why text is nonsense, with the graph paths behind the explanation."""
    engine = Gumption(graph, model or (), device)
    _show(engine.explain(_one_or_many(texts), force=force, threshold=threshold), as_json)


def answer(
    question: str,
    choices: Annotated[
        list[str] | None, typer.Option("--choice", "-c", help="Repeat for each choice.")
    ] = None,
    as_json: Json = False,
    model: Models = None,
    device: Device = "cpu",
) -> None:
    """Answer a question with one of its choices, or with yes or no."""
    _show(Gumption(model=model or (), device=device).answer(question, choices or ()), as_json)


def _one_or_many(texts: list[str]) -> Sequence[str]:
    """A lone bad text is an error, where one among many is a failed row."""
    return texts[0] if len(texts) == 1 else texts


def _show(found: Result | Sequence[Result], as_json: bool) -> None:
    results = [found] if isinstance(found, Result) else found
    if as_json:
        print("\n".join(json.dumps(result.to_dict()) for result in results))
    else:
        print("\n\n".join(map(describe, results)))
    if any(isinstance(result, Failure) for result in results):
        raise typer.Exit(1)
