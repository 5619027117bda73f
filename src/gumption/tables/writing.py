"""Rows written as CSV, TSV, JSON, JSON Lines, Parquet or xlsx, in flat memory."""

import csv
import gzip
import json
import math
import re
from codecs import getwriter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import chain
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from gumption.errors import InputError
from gumption.tables.rows import MAX_CELL, as_text, is_missing
from gumption.tables.text import Source

Record = Mapping[str, Any]
_FORMATS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_FORMULA = re.compile(r"\s*+(?![-+]?[\d.,]*+([eE][-+]?\d+)?%?\s*\Z)[-+=@]")
_ARROW_TYPES = {
    bool: "bool", int: "int64", float: "double", date: "date32", datetime: "timestamp[us]",
    time: "time64[us]",
}  # fmt: skip


@dataclass
class Survey:
    """What must be known about rows before the first is written."""

    rows: int = 0
    kinds: dict[str, set[type]] = field(default_factory=dict)  # of each column's cells
    is_ascii: bool = True


def output_format(name: str) -> str:
    """The suffix that decides how a file of this name is written."""
    suffix = Source.of(name).suffix
    if suffix not in _FORMATS:
        raise InputError(f"cannot tell how to write {name}: end it in {', '.join(_FORMATS)}")
    return suffix


def survey(rows: Iterable[Record], name: str) -> Survey:
    """Look over `rows`, and refuse those that a file of this name could not hold."""
    found, is_sheet = Survey(), output_format(name) == ".xlsx"
    for row in rows:
        found.rows += 1
        for column, cell in row.items():
            kinds, text = found.kinds.setdefault(column, set()), as_text(cell)
            if not is_missing(cell):
                kinds.add(str if isinstance(cell, int) and abs(cell) >= 2**63 else type(cell))
            found.is_ascii &= text.isascii() and column.isascii()
            if is_sheet and len(text) > MAX_CELL:
                raise InputError(
                    f"row {found.rows} has {len(text):,} characters under '{column}', and a cell "
                    f"of xlsx holds {MAX_CELL:,}: write another format"
                )
        if is_sheet and (found.rows > _SHEET_ROWS or len(found.kinds) > _SHEET_COLUMNS):
            raise InputError(
                f"xlsx holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, and this table "
                "has more: write another format"
            )
    return found


def write_table(
    file: IO[bytes],
    name: str,
    rows: Callable[[], Iterable[Record]],
    headers: Mapping[str, str] | None = None,
    types: Mapping[str, Any] | None = None,
) -> None:
    """Write in the format that `name` ends in. `rows` is called twice: to survey, and to write.

    `headers` and `types` are as in a `Table`. Columns come in the order in which they are met.
    """
    found, suffix = survey(rows(), name), output_format(name)
    titles = [(headers or {}).get(column, column) for column in found.kinds]
    grid = ([row.get(column) for column in found.kinds] for row in rows())
    packed = name.lower().endswith(".gz")
    with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as opened:
        out = cast("IO[bytes]", opened)
        if suffix == ".xlsx":
            _write_sheet(out, titles, grid)
        elif suffix == ".parquet":
            _write_parquet(out, found, types or {}, grid)
        elif suffix in (".csv", ".tsv"):
            # Excel takes text for UTF-8 only after a byte-order mark.
            text = getwriter("utf-8" if found.is_ascii else "utf-8-sig")(out)
            writer = csv.writer(text, "excel" if suffix == ".csv" else "excel-tab")
            writer.writerow(map(_no_formula, titles))
            writer.writerows(map(_no_formula, row) for row in grid)
        else:
            out.writelines(_json_lines(rows(), is_list=suffix == ".json"))


def _no_formula(cell: object) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    text = as_text(cell)
    return f"'{text}" if isinstance(cell, str) and _FORMULA.match(text) else text


def _json_lines(rows: Iterable[Record], is_list: bool) -> Iterator[bytes]:
    yield b"[" * is_list
    for number, row in enumerate(rows):
        line = json.dumps(_finite(dict(row)), default=as_text).encode()
        yield (b",\n" if number else b"\n") + line if is_list else line + b"\n"
    yield b"\n]\n" * is_list


def _finite(cell: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(cell, dict):
        return {key: _finite(each) for key, each in cell.items()}
    if isinstance(cell, list):
        return list(map(_finite, cell))
    return as_text(cell) or None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _write_sheet(file: IO[bytes], titles: list[str], grid: Iterable[list[Any]]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with TemporaryDirectory() as folder:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        shapes = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
        shapes[timedelta] = "[h]:mm:ss"
        styles = {kind: book.add_format({"num_format": shape}) for kind, shape in shapes.items()}
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, max(0, len(titles) - 1), 24)
        sheet.set_row(0, None, bold)
        for down, row in enumerate(chain([titles], grid)):
            for across, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(down, across, cell)
                elif isinstance(cell, int | float) and abs(cell) < 1e15:  # Excel keeps 15 digits
                    sheet.write_number(down, across, cell)
                elif type(cell) in styles and _is_excel_time(cell):
                    sheet.write_datetime(down, across, cell, styles[type(cell)])
                elif (text := as_text(cell)).startswith("<r>"):  # or it is taken for the cell's XML
                    sheet.write_rich_string(down, across, text[0], text[1], text[2:])
                elif text:
                    sheet.write_string(down, across, text)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _is_excel_time(cell: object) -> bool:
    return getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1900) >= 1900


def _write_parquet(
    file: IO[bytes], found: Survey, types: Mapping[str, Any], grid: Iterable[list[Any]]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def arrow_type(kinds: set[type]) -> str:
        """A column of mixed kinds, lists or objects becomes text."""
        kinds = {float} if kinds == {int, float} else kinds
        return _ARROW_TYPES.get(next(iter(kinds)), "string") if len(kinds) == 1 else "string"

    def array(cells: tuple[Any, ...], kind: Any) -> Any:
        if kind == pa.string():
            return pa.array([None if is_missing(c) else as_text(c) for c in cells], kind)
        if kind == pa.float64():
            return pa.array([None if cell is None else float(cell) for cell in cells], kind)
        return pa.array(cells, kind, from_pandas=not pa.types.is_floating(kind))

    kinds = {c: types[c] if c in types else arrow_type(own) for c, own in found.kinds.items()}
    schema = pa.schema([pa.field(as_text(column), kind) for column, kind in kinds.items()])
    with pq.ParquetWriter(file, schema) as writer:
        for group in _row_groups(grid):
            arrays = map(array, zip(*group, strict=True), schema.types)
            writer.write_table(pa.table(list(arrays), schema=schema))


def _row_groups(grid: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    group, size = [], 0
    for row in grid:
        group.append(row)
        size += sum(64 + len(as_text(cell)) for cell in row)
        if size > 1 << 23:
            yield group
            group, size = [], 0
    if group:
        yield group
