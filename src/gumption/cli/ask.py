"""`check`, `explain` and `answer`."""

import json
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gumption.cli.file_options import Column, Input, Output, Overwrite, Ray, Resume, Sheet
from gumption.cli.options import Block, Device, Facts, GraphName, Json, Models, Threshold
from gumption.data.inputs import Reading
from gumption.data.text import require_choices
from gumption.drawing.text import describe, printable
from gumption.engine import Gumption
from gumption.errors import InputError
from gumption.jobs.tasks import Task
from gumption.results import Failure, Result
from gumption.tables import Source

log = logging.getLogger("gumption")
Texts = Annotated[
    list[str] | None, typer.Argument(metavar="[TEXT]...", help="One text or several.")
]


@dataclass(frozen=True)
class _Files:
    input: str | None
    column: str | None
    sheet: str | None
    output: Path | None
    resume: bool
    overwrite: bool
    ray: str | None


def check(
    texts: Texts = None,
    threshold: Threshold = None,
    as_json: Json = False,
    model: Models = None,
    device: Device = "cpu",
    source: Input = None,
    column: Column = None,
    sheet: Sheet = None,
    output: Output = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Say whether text makes sense."""
    make_engine = partial(Gumption, model=model or (), device=device)
    files = _Files(source, column, sheet, output, resume, overwrite, ray)
    if _is_typed(texts, files):
        _show(make_engine().check(_one_or_many(texts), threshold=threshold), as_json)
    else:
        _run(Task("check", threshold=threshold), make_engine, files, as_json)


def explain(
    texts: Texts = None,
    force: Annotated[bool, typer.Option("--force", help="Explain even sensible text.")] = False,
    threshold: Threshold = None,
    as_json: Json = False,
    graph: GraphName = None,
    facts: Facts = None,
    block: Block = None,
    model: Models = None,
    device: Device = "cpu",
    source: Input = None,
    column: Column = None,
    sheet: Sheet = None,
    output: Output = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Explain why text is nonsense, with the graph paths behind the explanation."""
    make_engine = partial(
        Gumption, graph, model or (), device, facts=facts or (), block=block or ()
    )
    files = _Files(source, column, sheet, output, resume, overwrite, ray)
    if _is_typed(texts, files):
        _show(make_engine().explain(_one_or_many(texts), force=force, threshold=threshold), as_json)
    else:
        _run(Task("explain", force, threshold), make_engine, files, as_json)


def answer(
    question: Annotated[str | None, typer.Argument(metavar="[QUESTION]")] = None,
    choices: Annotated[
        list[str] | None, typer.Option("--choice", "-c", help="Repeat for each choice.")
    ] = None,
    as_json: Json = False,
    model: Models = None,
    device: Device = "cpu",
    source: Input = None,
    column: Column = None,
    sheet: Sheet = None,
    output: Output = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Answer a question with one of its choices, or with yes or no."""
    make_engine = partial(Gumption, model=model or (), device=device)
    files = _Files(source, column, sheet, output, resume, overwrite, ray)
    if _is_typed(question, files):
        _show(make_engine().answer(question or "", choices or ()), as_json)
    else:
        _run(Task("answer", choices=tuple(require_choices(choices))), make_engine, files, as_json)


def _is_typed(text: object, files: _Files) -> bool:
    """Whether the text is on the command line, and not in a file."""
    if (text is None) == (files.input is None):
        raise InputError("give either text, or a file with --input (- for standard input)")
    given = [name for name, value in vars(files).items() if value]
    if given and files.input is None:
        raise InputError(f"--{given[0]} needs --input")
    if (files.resume or files.overwrite) and not files.output:
        raise InputError(f"--{'resume' if files.resume else 'overwrite'} needs --output")
    return files.input is None


def _one_or_many(texts: list[str] | None) -> Sequence[str]:
    """A lone bad text is an error, where one among many is a failed row."""
    assert texts
    return texts[0] if len(texts) == 1 else texts


def _show(found: Result | Sequence[Result], as_json: bool) -> None:
    results = [found] if isinstance(found, Result) else found
    if as_json:
        print("\n".join(json.dumps(result.to_dict()) for result in results))
    else:
        print("\n\n".join(map(describe, results)))
    if any(isinstance(result, Failure) for result in results):
        raise typer.Exit(1)


def _run(task: Task, make_engine: Callable[[], Gumption], files: _Files, as_json: bool) -> None:
    from gumption.jobs.files import Job

    def show(result: Result) -> None:
        print(json.dumps(result.to_dict()) if as_json else f"{describe(result)}\n", flush=True)

    job = Job(task, make_engine, Reading(files.column, files.sheet), files.ray)
    source = Source.of(files.input or "")
    if files.output:
        summary = job.write(
            source, files.output, resume=files.resume, overwrite=files.overwrite,
            show=show if as_json else None,
        )  # fmt: skip
        log.info("%s", printable(f"Wrote {files.output}. {summary}"))
    else:  # results on a terminal are their own progress
        summary = job.stream(source, show, bar=not sys.stdout.isatty())
        log.info("%s", printable(str(summary)))
    if summary.first_error:
        raise typer.Exit(1)
