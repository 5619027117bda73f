"""The `graph` commands."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gumption import results
from gumption.cli.options import Block, Facts, GraphName, Json
from gumption.drawing.text import chain, printable
from gumption.errors import InputError
from gumption.storage import is_taken

if TYPE_CHECKING:
    from gumption.graph.store import Graph

log = logging.getLogger(__name__)
app = typer.Typer(help="Install, compile and search graphs.", no_args_is_help=True)

Word = Annotated[str, typer.Argument(metavar="WORD", help="A word or a phrase, in any form.")]
Relations = Annotated[
    list[str] | None, typer.Option("--relation", "-r", help="Keep only this relation. Repeatable.")
]
Limit = Annotated[int, typer.Option(help="The most to list.")]


@app.command()
def install(
    dump: Annotated[
        Path | None, typer.Argument(help="A ConceptNet dump on disk, in place of the download.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Download ConceptNet 5.7 (498 MB), compile it, and make it the default graph."""
    from rich.console import Console

    from gumption.data import downloads
    from gumption.graph.catalog import conceptnet_folder
    from gumption.graph.install import CREDIT, DUMP, install_dump, installed_checksum

    official = downloads.listed_checksum(DUMP)
    if dump or installed_checksum() != official:
        file = dump or downloads.fetch(DUMP, progress=True)
        with Console(stderr=True).status("Compiling") as status:
            found = install_dump(file, lambda rows: status.update(f"Compiling: {rows:,} rows read"))
        if found != official:
            log.warning(printable(f"{file} is not the official 5.7 dump: its checksum differs."))
        if not dump:
            downloads.discard(DUMP)
    log.info(CREDIT)
    log.info(f"It is installed in {conceptnet_folder()}, and is the default graph.")
    info("conceptnet", as_json=as_json)


@app.command()
def build(
    file: Annotated[Path, typer.Argument(help="A ConceptNet dump or a table of facts.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    facts: Facts = None,
    block: Block = None,
    as_json: Json = False,
) -> None:
    """Compile facts into a folder that --graph takes."""
    from gumption.graph.compile import compile_facts
    from gumption.graph.store import Graph

    if is_taken(out):
        raise InputError(f"{out} is in use: choose a new or empty folder for the graph")
    stored = _open(str(file), facts, block).stored if facts or block else compile_facts(file)
    stored.save(out)
    _describe(Graph(stored, str(out)), as_json)


@app.command()
def info(
    graph: GraphName = None, facts: Facts = None, block: Block = None, as_json: Json = False
) -> None:
    """Count a graph's concepts and facts."""
    _describe(_open(graph, facts, block), as_json)


@app.command()
def neighbors(
    word: Word,
    relations: Relations = None,
    direction: Annotated[
        Literal["out", "in", "both"], typer.Option(help="The word is the head of facts going out.")
    ] = "both",
    limit: Limit = 20,
    graph: GraphName = None,
    facts: Facts = None,
    block: Block = None,
    as_json: Json = False,
) -> None:
    """List the facts about a word: your own first, then the heaviest."""
    found = _open(graph, facts, block).find_neighbors(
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
    facts: Facts = None,
    block: Block = None,
    as_json: Json = False,
) -> None:
    """List the paths between two words: the shortest first, then the heaviest."""
    found = _open(graph, facts, block).find_paths(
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


def _open(graph: str | None, facts: list[Path] | None, block: list[Path] | None) -> "Graph":
    from gumption.graph.catalog import open_graph

    return open_graph(graph, facts or (), block or ())


def _describe(graph: "Graph", as_json: bool) -> None:
    ranked = sorted(graph.fact_counts.items(), key=lambda each: -each[1])
    counts = {relation: count for relation, count in ranked if count}
    totals = {"graph": graph.name, "concepts": len(graph), "facts": sum(counts.values())}
    if as_json:
        print(json.dumps({**totals, "relations": counts}))
        return
    print(printable("{graph}: {facts:,} facts over {concepts:,} concepts".format(**totals)))
    for relation, count in counts.items():
        print(f"{count:>10,}  {printable(relation)}")


def _print_row(weight: float, text: str, added: bool) -> None:
    print(f"{weight:8.2f}  {printable(text)}{'  (added)' if added else ''}")
