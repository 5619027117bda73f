"""The `graph` commands."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from gumption import results
from gumption.cli.options import GraphName, Json
from gumption.drawing.text import chain, printable
from gumption.errors import InputError
from gumption.storage import is_taken

app = typer.Typer(help="Install, compile and search graphs.", no_args_is_help=True)

Word = Annotated[str, typer.Argument(metavar="WORD", help="A word or a phrase, in any form.")]
Relations = Annotated[
    list[str] | None, typer.Option("--relation", "-r", help="Keep only this relation. Repeatable.")
]
Limit = Annotated[int, typer.Option(help="The most to list.")]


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


@app.command()
def neighbors(
    word: Word,
    relations: Relations = None,
    direction: Annotated[
        Literal["out", "in", "both"], typer.Option(help="The word is the head of facts going out.")
    ] = "both",
    limit: Limit = 20,
    graph: GraphName = None,
    as_json: Json = False,
) -> None:
    """List the facts about a word: your own first, then the heaviest."""
    from gumption.graph.catalog import open_graph

    found = open_graph(graph).find_neighbors(
        word, relations=relations or (), direction=direction, limit=limit
    )
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    count = f"{len(found.facts):,} of {found.total:,} facts" if found.total else "no such facts"
    print(printable(f"{', '.join(found.concepts)}: {count} in the graph '{found.graph}'"))
    for fact in found.facts:
        _print_row(fact.weight, f"{fact.head} -{fact.relation}-> {fact.tail}", fact.added)


@app.command()
def paths(
    start: Word,
    end: Word,
    relations: Relations = None,
    hops: Annotated[int, typer.Option(help="The most facts in a path, up to 4.")] = 4,
    limit: Limit = 10,
    graph: GraphName = None,
    as_json: Json = False,
) -> None:
    """List the paths between two words: the shortest first, then the heaviest."""
    from gumption.graph.catalog import open_graph

    found = open_graph(graph).find_paths(
        start, end, relations=relations or (), hops=hops, limit=limit
    )
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    ends = f"from {', '.join(found.start_concepts)} to {', '.join(found.end_concepts)}"
    title = "Paths" if found.paths else f"No path of length {hops} or less"
    print(printable(f"{title} {ends} in the graph '{found.graph}'"))
    for path in found.paths:
        edges = tuple(results.Edge(f.head, f.relation, f.tail, f.weight) for f in path.facts)
        text = chain(results.Path(path.weight, edges), path.concepts[-1])
        _print_row(path.weight, text, any(fact.added for fact in path.facts))


def _print_row(weight: float, text: str, added: bool) -> None:
    print(f"{weight:8.2f}  {printable(text)}{'  (added)' if added else ''}")
