"""Compiling facts into the arrays of `Graph`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from gumption.graph.facts import read_facts
from gumption.graph.store import Arrays, Stored, concept_arrays
from gumption.storage import checksum


def compile_facts(source: Path, on_rows: Callable[[int], object] | None = None) -> Stored:
    """Compile a ConceptNet dump or a `relation, head, tail[, weight]` table."""
    facts = read_facts(source, on_rows)
    ends = pl.concat([facts["head"], facts["tail"]]).alias("name").value_counts()
    # Retrieval breaks ties by number, so better-connected concepts win them.
    names = ends.sort(["count", "name"], descending=[True, False])["name"]
    relations = dict(sorted(facts["relation"].value_counts().iter_rows()))
    concepts, longest_phrase = concept_arrays(names.to_list())
    details = {
        "source_checksum": checksum(source),
        "relations": relations,
        "longest_phrase": longest_phrase,
    }
    return Stored(details, concepts | _edge_arrays(facts, names, list(relations)))


def _edge_arrays(facts: pl.DataFrame, names: pl.Series, relations: list[str]) -> Arrays:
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
