"""`python -m experiments`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from experiments.counts import write_counts
from experiments.figures import Figures
from experiments.plan import plan
from experiments.records import finished
from experiments.runner import Setup, run_queue, show_progress
from gumption.errors import GumptionError, InputError, SetupError
from gumption.evaluation.tasks import has_extra
from gumption.graph.catalog import open_graph
from gumption.storage import cache_folder

_HERE = Path(__file__).parent
app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Results = Annotated[Path | None, Option(help="The results' folder, if not experiments/results.")]
Paper = Annotated[bool, Option("--paper", help="Use the papers' own settings, for a GPU.")]
GraphName = Annotated[str | None, Option(help="By default, the ConceptNet subset or 'conceptnet'.")]


@app.command("run")
def run_them(
    names: Annotated[list[str] | None, Argument(help="By default, all runs.")] = None,
    seed: Annotated[list[int] | None, Option(min=0, help="Repeatable. By default, 0.")] = None,
    results: Results = None,
    work: Annotated[Path | None, Option(help="A folder for models and checkpoints.")] = None,
    graph: GraphName = None,
    device: str = "cpu",
    paper: Paper = False,
) -> None:
    """Run what is unfinished, going on from any checkpoint."""
    _require_extra()
    runs = {run.name: run for run in plan(paper)}
    if unknown := [name for name in names or () if name not in runs]:
        raise InputError(f"there is no run '{unknown[0]}': `python -m experiments list` names them")
    chosen = [runs[name] for name in names or runs]
    work = work or cache_folder() / "experiments"
    setup = Setup(_folder(results, paper), work, _graph(graph), device)
    if any(run.data == "eg" for run in chosen):
        open_graph(setup.graph)  # fail now, not at each run
    show_progress()
    if failed := run_queue(chosen, seed or [0], setup):
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
        raise Exit(1)


@app.command("list")
def list_them(results: Results = None, paper: Paper = False) -> None:
    """List the runs, with their rough minutes on two cores and their finished seeds."""
    for run in plan(paper):
        seeds = ", ".join(map(str, finished(_folder(results, paper), run)))
        minutes = "" if paper else f"{run.minutes} min"
        print(f"{run.name:32}{minutes:8}{f'seeds {seeds}' if seeds else 'not run'}")


@app.command()
def counts(results: Results = None, graph: GraphName = None) -> None:
    """Count hops and skills, which needs no training."""
    write_counts(_folder(results, False), open_graph(_graph(graph)))


@app.command()
def report(
    results: Results = None,
    page: Annotated[Path | None, Option(help="The page, if not docs/papers.md.")] = None,
    paper: Paper = False,
) -> None:
    """Rescore the saved predictions, and write the page and its plots."""
    _require_extra()
    from experiments.page import write_page

    page = page or (results or _HERE.parent / "docs") / "papers.md"
    write_page(Figures(_folder(results, paper), plan(paper)), page)
    print(f"Wrote {page}.", file=sys.stderr)


def _folder(results: Path | None, paper: bool) -> Path:
    if paper and not results:
        raise InputError("--paper needs --results, so that it replaces no result of the CPU budget")
    return results or _HERE / "results"


def _graph(name: str | None) -> str:
    data = os.environ.get("GUMPTION_DATA")
    subset = Path(data or "", "conceptnet", "english-subset.tsv.gz")
    return name or (str(subset) if data and subset.is_file() else "conceptnet")


def _require_extra() -> None:
    if not (has_extra() and find_spec("matplotlib")):
        raise SetupError('the experiments need the eval extra: pip install ".[eval]" in a clone')


if __name__ == "__main__":
    try:
        app(prog_name="python -m experiments")
    except (GumptionError, OSError) as error:
        print(f"experiments: {error}", file=sys.stderr)
        sys.exit(2)
