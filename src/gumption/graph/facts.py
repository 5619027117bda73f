"""Reading facts from ConceptNet's dump or from a table."""

import io
import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from gumption.errors import InputError
from gumption.graph.relations import is_known, stored_name
from gumption.tables import TITLE_ROWS, column_key, open_bytes, read_cells

_SCHEMA = {"relation": pl.String, "head": pl.String, "tail": pl.String, "weight": pl.Float32}
_BLOCK = 1 << 25


def read_facts(path: Path) -> pl.DataFrame:
    """Distinct facts, with names in one spelling, less self-loops and relations left out."""
    with open_bytes(path) as file:
        is_dump = file.read(16).removeprefix(b"\xef\xbb\xbf").startswith(b"/a/[")
    if is_dump:
        facts = pl.concat(_dump_blocks(path))
    else:
        facts = pl.DataFrame(_table_rows(path), schema=_SCHEMA, orient="row")
    spellings = {name: stored_name(name) for name in facts["relation"].unique()}
    concepts = pl.col("head", "tail").str.replace("^/c/en/([^/]+).*", "$1").str.to_lowercase()
    facts = (
        facts.with_columns(
            pl.col("relation").replace_strict(spellings, return_dtype=pl.String),
            concepts.str.replace_all(r"[\s_]+", " ").str.strip_chars(),
        )
        .filter(pl.col("relation").is_not_null(), pl.col("head") != pl.col("tail"))
        .group_by("relation", "head", "tail")
        .agg(pl.col("weight").max().fill_null(1.0))
    )
    if facts.is_empty():
        raise InputError(f"{path} holds no usable English fact")
    return facts


def _dump_blocks(path: Path) -> Iterator[pl.DataFrame]:
    names = ["edge", "relation", "head", "tail", "details"]
    weight = pl.col("details").str.extract(r'"weight": *([-+.\deE]+)').cast(pl.Float32)
    english = pl.all_horizontal(pl.col("head", "tail").str.starts_with("/c/en/"))
    with open_bytes(path) as file:
        while block := file.read(_BLOCK) + file.readline():
            try:
                rows = pl.read_csv(
                    io.BytesIO(block), separator="\t", has_header=False, quote_char=None,
                    schema=dict.fromkeys(names, pl.String),
                )  # fmt: skip
            except pl.exceptions.PolarsError as error:
                cause = str(error).partition("\n")[0]
                raise InputError(f"{path} is not a sound ConceptNet dump: {cause}") from error
            yield rows.filter(english).select("relation", "head", "tail", weight=weight)


def _table_rows(path: Path) -> Iterator[tuple[str, str, str, float | None]]:
    rows = read_cells(path, least_columns=3)
    top = list(islice(rows, TITLE_ROWS))
    places: list[int | None] = [0, 1, 2, 3]
    for index, (_, cells) in enumerate(top):
        keys = [column_key(cell) for cell in cells]
        if {"relation", "head", "tail"} <= set(keys):
            places = [keys.index(name) if name in keys else None for name in _SCHEMA]
            top = top[index + 1 :]
            break
    else:
        _refuse_other_orders(path, [cells for _, cells in top])
    for line, cells in chain(top, rows):
        relation, head, tail, weight = (
            cells[place] if place is not None and place < len(cells) else "" for place in places
        )
        if not (relation and head and tail):
            raise InputError(f"{path}, line {line}: a fact needs a relation, a head and a tail")
        yield relation, head, tail, _weight(weight, f"{path}, line {line}") if weight else None


def _refuse_other_orders(path: Path, rows: list[list[str]]) -> None:
    """Without a header, `head, relation, tail` would be misread in silence."""
    known = [sum(len(row) > at and is_known(row[at]) for row in rows) for at in range(3)]
    if max(known) > known[0] or (rows and column_key(rows[0][0]) in ("relation", "rel")):
        raise InputError(
            f"{path} needs a header that names its relation, head and tail columns, "
            "or no header and the columns in that order"
        )


def _weight(text: str, where: str) -> float:
    try:
        weight = float(text.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise InputError(f"{where}: the weight '{text}' is not a number")
    return weight
