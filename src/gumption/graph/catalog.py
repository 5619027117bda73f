"""From what a user names to an open graph."""

import os
from pathlib import Path

from gumption.errors import InputError
from gumption.graph.store import FORMAT, Graph, Stored
from gumption.storage import ASSETS, cache_folder, checksum

STARTER = ASSETS / "starter-facts.tsv"


def open_graph(name: str | os.PathLike[str] | None = None) -> Graph:
    """Open "starter" (the default), a compiled folder, or a file, which is compiled once."""
    name = "starter" if name is None else os.fspath(name)
    path = STARTER if name == "starter" else Path(name)
    if path.is_dir():
        return Graph(Stored.load(path), name)
    if not path.is_file():
        raise InputError(f"the graph '{name}' does not exist: give 'starter', a file or a folder")
    folder = cache_folder() / "graphs" / f"{checksum(path)[:32]}-{FORMAT.version}"
    if not folder.exists():
        from gumption.graph.compile import compile_graph  # polars is slow to import

        compile_graph(path, folder)
    return Graph(Stored.load(folder), name)
