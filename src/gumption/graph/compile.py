"""Compiling facts into the arrays of `Graph`."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gumption.graph.facts import read_facts
from gumption.graph.store import FORMAT, phrase_hash
from gumption.graph.words import is_content, split_words
from gumption.storage import checksum


def compile_graph(source: Path, folder: Path) -> None:
    """Compile a ConceptNet dump or a `relation, head, tail[, weight]` table into `folder`."""
    facts = read_facts(source)
    ends = pl.concat([facts["head"], facts["tail"]]).alias("name").value_counts()
    # Retrieval breaks ties by number, so better-connected concepts win them.
    names = ends.sort(["count", "name"], descending=[True, False])["name"]
    relations = dict(sorted(facts["relation"].value_counts().iter_rows()))
    concepts, longest_phrase = _concept_arrays(names.to_list())
    details = {
        "source_checksum": checksum(source),
        "relations": relations,
        "longest_phrase": longest_phrase,
    }
    with FORMAT.write(folder, details) as draft:
        for name, array in (concepts | _edge_arrays(facts, names, list(relations))).items():
            np.save(draft / f"{name}.npy", array)


def _concept_arrays(names: list[str]) -> tuple[dict[str, NDArray[Any]], int]:
    hashes, has_content = np.empty(len(names), np.uint32), np.empty(len(names), bool)
    longest_phrase = 1
    for index, name in enumerate(names):
        words = split_words(name)
        hashes[index] = phrase_hash(" ".join(words))
        has_content[index] = any(map(is_content, words))
        longest_phrase = max(longest_phrase, len(words))
    order = hashes.argsort(kind="stable")
    encoded = [name.encode() for name in names]
    arrays: dict[str, NDArray[Any]] = {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "text_starts": np.cumsum([0, *map(len, encoded)], dtype=np.int64),
        "hashes": hashes[order],
        "hashed": order.astype(np.int32),
        "has_content": has_content,
    }
    return arrays, longest_phrase


def _edge_arrays(
    facts: pl.DataFrame, names: pl.Series, relations: list[str]
) -> dict[str, NDArray[Any]]:
    forward = facts.select(
        pl.col("head", "tail").cast(pl.Enum(names)).to_physical().cast(pl.Int32),
        "weight",
        code=pl.col("relation").cast(pl.Enum(relations)).to_physical().cast(pl.Int32) * 2,
    )
    backward = forward.with_columns(head="tail", tail="head", code=pl.col("code") + 1)
    edges = pl.concat([forward, backward]).sort("head", "tail", "code")
    return {
        "starts": edges["head"].to_numpy().searchsorted(np.arange(len(names) + 1)),
        "neighbors": edges["tail"].to_numpy(),
        "codes": edges["code"].to_numpy(),
        "weights": edges["weight"].to_numpy(),
    }
