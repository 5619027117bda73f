"""From what a user names to an open graph."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from gumption.errors import InputError, StorageError
from gumption.graph.edits import EDIT, apply_edit, plan_edit
from gumption.graph.store import FORMAT, Graph, Stored
from gumption.storage import ASSETS, Format, PathLike, as_paths, cache_folder, checksum

STARTER = ASSETS / "starter-facts.tsv"


def conceptnet_folder() -> Path:
    """Where ConceptNet is installed. Losing it changes results, so it is kept out of the cache."""
    home = os.environ.get("GUMPTION_HOME") or platformdirs.user_data_dir("gumption")
    return Path(home, "conceptnet")


def open_graph(
    name: PathLike | None = None,
    facts: PathLike | Iterable[PathLike] = (),
    block: PathLike | Iterable[PathLike] = (),
) -> Graph:
    """Open "starter", "conceptnet", a compiled folder, or a file, which is compiled once.

    The default is "conceptnet" if it is installed, else "starter". The facts in the `facts` files
    are added, and then those in the `block` files are removed.
    """
    added, blocked = _files(facts), _files(block)
    if name is None:
        name = "conceptnet" if conceptnet_folder().exists() else "starter"
    graph = Graph(_load(os.fspath(name)), os.fspath(name))
    if not added and not blocked:
        return graph
    sums = [graph.checksum, list(map(checksum, added)), list(map(checksum, blocked))]
    key = _digest([sums, graph.stored.files])  # an edit holds places in these very arrays
    edit = _cached(EDIT, key, lambda: plan_edit(graph, added, blocked))
    parts = [*(f"+ {file.name}" for file in added), *(f"- {file.name}" for file in blocked)]
    return Graph(apply_edit(graph, edit, _digest(sums)), " ".join([graph.name, *parts]))


def _load(name: str) -> Stored:
    if name == "conceptnet":
        if not conceptnet_folder().exists():
            raise InputError("ConceptNet is not installed: run `gumption graph install`")
        try:
            return Stored.load(conceptnet_folder())
        except StorageError as error:
            raise StorageError(f"{error}; run `gumption graph install` again") from None
    path = STARTER if name == "starter" else Path(name)
    if path.is_dir():
        return Stored.load(path)
    if not path.is_file():
        raise InputError(
            f"the graph '{name}' does not exist: give 'starter', 'conceptnet', a file or a folder"
        )

    def compile_file() -> Stored:
        from gumption.graph.compile import compile_facts  # polars is slow to import

        return compile_facts(path)

    return _cached(FORMAT, checksum(path), compile_file)


def _cached(kind: Format, key: str, make: Callable[[], Stored]) -> Stored:
    folder = cache_folder() / "graphs" / f"{key[:32]}-{kind.version}"
    if damaged := folder.exists():  # a cache cleaner may have taken some of its files
        with suppress(StorageError):
            return Stored.load(folder, kind)
    make().save(folder, kind, replace=damaged)
    return Stored.load(folder, kind)


def _digest(checksums: object) -> str:
    return hashlib.sha256(json.dumps(checksums).encode()).hexdigest()


def _files(given: PathLike | Iterable[PathLike]) -> list[Path]:
    files = as_paths(given)
    for file in files:
        if not file.is_file():
            cause = "it is not a file" if file.exists() else "it does not exist"
            raise InputError(f"cannot read facts from {file}: {cause}")
    return files
