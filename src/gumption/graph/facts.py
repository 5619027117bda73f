"""Reading facts from ConceptNet's dump or from a table."""

import io
import math
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from gumption.errors import InputError
from gumption.graph.relations import is_known, is_left_out, stored_name
from gumption.tables import TITLE_ROWS, column_key, open_bytes, read_cells

_SCHEMA = {"relation": pl.String, "head": pl.String, "tail": pl.String, "weight": pl.Float32}
_BLOCK = 1 << 23
_HEAVIEST = 1e38  # weights are stored as float32


def read_facts(path: Path, on_rows: Callable[[int], object] | None = None) -> pl.DataFrame:
    """A graph's facts, less self-loops and the relations left out.

    `on_rows` is told how many rows of a dump have been read so far.
    """
    return _require_some(_walkable(_read(path, on_rows)), path)


def read_own_facts(path: Path) -> list[tuple[str, str, str, float]]:
    """Facts to add or block. A user chose each row of a table, so none is left out."""
    return _require_some(_read(path, None), path).rows()


def _read(path: Path, on_rows: Callable[[int], object] | None) -> pl.DataFrame:
    """Distinct facts, with names in one spelling."""
    with open_bytes(path) as file:
        is_dump = file.read(16).removeprefix(b"\xef\xbb\xbf").startswith(b"/a/[")
    if is_dump:
        facts = pl.concat(_dump_blocks(path, on_rows))
    else:
        facts = _respell(pl.DataFrame(_table_rows(path), schema=_SCHEMA, orient="row"))
    distinct = facts.group_by("relation", "head", "tail", maintain_order=True)
    return distinct.agg(pl.col("weight").max().fill_null(1.0))


def _respell(facts: pl.DataFrame) -> pl.DataFrame:
    spellings = {name: stored_name(name) for name in facts["relation"].unique()}
    concepts = pl.col("head", "tail").str.replace("^/c/en/([^/]+).*", "$1").str.to_lowercase()
    return facts.with_columns(
        pl.col("relation").replace_strict(spellings, return_dtype=pl.String),
        concepts.str.replace_all(r"[\s_]+", " ").str.strip_chars(),
    )


def _walkable(facts: pl.DataFrame) -> pl.DataFrame:
    kept = [name for name in facts["relation"].unique() if not is_left_out(name)]
    return facts.filter(pl.col("relation").is_in(kept), pl.col("head") != pl.col("tail"))


def _require_some(facts: pl.DataFrame, path: Path) -> pl.DataFrame:
    if facts.is_empty():
        raise InputError(f"{path} holds no usable English fact")
    return facts


def _dump_blocks(path: Path, on_rows: Callable[[int], object] | None) -> Iterator[pl.DataFrame]:
    names = ["edge", "relation", "head", "tail", "details"]
    weight = pl.col("details").str.extract(r'"weight": *([-+.\deE]+)').cast(pl.Float32)
    english = pl.all_horizontal(pl.col("head", "tail").str.starts_with("/c/en/"))
    count = 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK) + file.readline():
            if block[-1024:].rstrip()[-1:] not in b"}":
                raise InputError(f"{path} is not a sound ConceptNet dump: a row is cut short")
            try:
                rows = pl.read_csv(
                    io.BytesIO(block), separator="\t", has_header=False, quote_char=None,
                    schema=dict.fromkeys(names, pl.String),
                )  # fmt: skip
                facts = rows.filter(english).select("relation", "head", "tail", weight=weight)
            except pl.exceptions.PolarsError as error:
                cause = str(error).partition("\n")[0]
                raise InputError(f"{path} is not a sound ConceptNet dump: {cause}") from error
            # Filtered strings still point into the block. Respelling copies them, and frees it.
            yield _walkable(_respell(facts))
            count += len(rows)
            if on_rows:
                on_rows(count)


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
        if not all(cell.strip("_ ") for cell in (relation, head, tail)):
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
    if not abs(weight) < _HEAVIEST:
        raise InputError(f"{where}: the weight '{text}' is not a number")
    return weight
