"""`graph build` and `graph info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gumption.cli.options import GraphName, Json
from gumption.drawing.text import printable
from gumption.errors import InputError
from gumption.storage import is_taken

app = typer.Typer(help="Compile and inspect graphs.", no_args_is_help=True)


@app.command()
def build(
    file: Annotated[Path, typer.Argument(help="A ConceptNet dump or a table of facts.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    as_json: Json = False,
) -> None:
    """Compile facts into a folder that --graph takes."""
    from gumption.graph.compile import compile_graph

    if is_taken(out):
        raise InputError(f"{out} is in use: choose a new or empty folder for the graph")
    compile_graph(file, out)
    info(str(out), as_json)


@app.command()
def info(graph: GraphName = None, as_json: Json = False) -> None:
    """Count a graph's concepts and facts."""
    from gumption.graph.catalog import open_graph

    opened = open_graph(graph)
    counts = dict(sorted(opened.fact_counts.items(), key=lambda each: -each[1]))
    totals = {"graph": opened.name, "concepts": len(opened), "facts": sum(counts.values())}
    if as_json:
        print(json.dumps({**totals, "relations": counts}))
        return
    print("{graph}: {facts:,} facts over {concepts:,} concepts".format(**totals))
    for relation, count in counts.items():
        print(f"{count:>10,}  {printable(relation)}")
