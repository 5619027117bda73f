"""The `gumption` command."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from gumption.cli import ask, evaluate, graph, judge, serve, train
from gumption.drawing.text import printable
from gumption.errors import GumptionError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (ask.explain, ask.check, ask.answer, train.recipes, train.train):
    app.command()(command)
app.command()(evaluate.evaluate)
app.command()(evaluate.score)
app.command()(serve.serve)
app.add_typer(graph.app, name="graph")
app.add_typer(judge.app, name="judge")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gumption {version('gumption')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Check whether a statement makes sense, explain why not, and answer commonsense questions."""


class _Notices(logging.Handler):
    """Looks up stderr each time, so that a progress bar can keep notices above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    """Run the command line. What a user can put right ends in one line and exit status 2."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Imports make a million objects that live to the end. Collecting less often skips over them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can show every text
    log = logging.getLogger("gumption")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="gumption")
    except (GumptionError, OSError) as error:
        print(f"gumption: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
