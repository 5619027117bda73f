"""One reader for every format: it finds the header and streams the rows under it."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any, cast

from gumption.errors import InputError
from gumption.tables.cells import (
    DELIMITERS,
    TITLE_ROWS,
    WORKBOOK,
    Cells,
    filled,
    likely_delimiter,
    read_sheet,
    split_line,
    split_rows,
)
from gumption.tables.records import FENCE, read_records
from gumption.tables.rows import Row, Table, as_text, limited
from gumption.tables.text import Source, not_text, open_bytes, read_blocks, split_lines

Known = Callable[[str], bool]
_UNSPLIT = "\x1f"  # the delimiter of a table with one column, where a comma is just a comma
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{|"|\]\s*\Z|\Z))')
_SENTENCE = re.compile(r"\S+( \S+){2,}[.!?]\W?")


def read_table(
    source: Source | str | os.PathLike[str], known: Known, bare: str, sheet: str | None = None
) -> Table:
    """Open text, CSV, TSV, JSON, JSON Lines, Parquet or a workbook, packed with gzip or not.

    The header is the first row with a `known` name. Text with no header goes under `bare`.
    """
    parts = _read(Source.of(source), known, bare, sheet)
    return replace(cast("Table", next(parts)), rows=cast("Iterator[Row]", parts))


def _read(source: Source, known: Known, bare: str, sheet: str | None) -> Iterator[Table | Row]:
    """The table and then its rows, so that the file is open for just as long as they are read."""
    name = source.name
    with open_bytes(source) as file, ExitStack() as stack:
        start = file.peek(5)
        if start.startswith(WORKBOOK):
            rows = read_sheet(file, name, sheet, lambda values: any(map(known, filled(values))))
            table = _sheet(name, rows, known, bare)
        elif sheet is not None:
            raise InputError(f"{name} is not a workbook, so --sheet does not apply")
        elif start.startswith(b"PAR1\x15") or source.suffix == ".parquet":
            table = _parquet(name, _seekable(file, stack))
        elif start and source.suffix in (".xlsx", ".xls"):
            raise InputError(f"{name} is not a workbook: if it is text, name it .csv or .txt")
        else:
            table = _text(source, read_blocks(file, name), known, bare)
        yield table
        yield from map(limited, table.rows)


def _seekable(file: IO[bytes], stack: ExitStack) -> IO[bytes]:
    if isinstance(file, io.BufferedReader) and file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _parquet(name: str, file: IO[bytes]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rows() -> Iterator[Row]:
        batches = parquet.iter_batches(batch_size=256, use_threads=False)
        try:
            for number, cells in enumerate((r for each in batches for r in each.to_pylist()), 1):
                yield Row(f"row {number}", cells)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"cannot read {name}: {error}") from error

    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a Parquet file that can be read: {error}") from error
    types = {column.name: column.type for column in parquet.schema_arrow}
    return Table(name, list(types), rows(), types=types, is_typed=True)


def _text(source: Source, blocks: Iterator[str], known: Known, bare: str) -> Table:
    name, suffix, first = source.name, source.suffix, next(blocks, "")
    if first.count("\0") > len(first) / 4:
        raise not_text(name)
    blocks = chain([first], blocks)
    is_lines, is_table = suffix in (".jsonl", ".ndjson"), suffix in (".csv", ".tsv", ".tab")
    if is_lines or suffix == ".json" or (suffix != ".txt" and _JSON.match(first)):
        return _records(name, read_records(name, blocks, is_lines, known, bare), known)
    # Only the first block is looked at, so that a slow pipe is not waited for.
    top = [(n, line) for n, line in enumerate(first.split("\n"), 1) if not FENCE.fullmatch(line)]
    top, lines = top[: 1 if suffix == ".txt" else TITLE_ROWS], split_lines(blocks)
    headers = []
    for number, line in top:
        splits = {mark: split_line(line, mark) for mark in _UNSPLIT + DELIMITERS}
        if marks := [mark for mark in splits if any(map(known, splits[mark]))]:
            mark = max(marks, key=lambda mark: len(splits[mark]))
            if is_table or _is_no_statement(line, splits[mark], number == top[0][0]):
                headers.append((number, mark, len(filled(splits[mark]))))
    if headers:
        number, mark, _ = next((each for each in headers if each[2] > 1), headers[0])
        rows = split_rows(lines, mark)
        header = next(row for row in rows if row.number >= number)
        return _under(name, header.values, rows, "line", mark)
    if not is_table:
        numbered = ((n, line) for n, line in enumerate(lines, 1) if not FENCE.fullmatch(line))
        texts = (Row(f"line {n}", {bare: line.removesuffix("\n")}) for n, line in numbered)
        return Table(name, [bare], texts)
    mark = likely_delimiter([line for _, line in top])
    if top and all(_is_one_text(line, mark) for _, line in top):
        mark = _UNSPLIT
    return _headless(name, split_rows(lines, mark), bare, "line")


def _is_no_statement(line: str, cells: list[str], is_first: bool) -> bool:
    """Whether a line of plain text that has a known name in it is a header."""
    if line.rstrip().endswith((".", "!", "?")) or any(len(cell.split()) > 3 for cell in cells):
        return False
    return is_first or (len(cells) > 1 and ", " not in line)


def _is_one_text(line: str, mark: str) -> bool:
    return len(split_line(line.replace(", ", " ").replace("; ", " "), mark)) == 1


def _records(name: str, rows: Iterator[Row], known: Known) -> Table:
    top = []
    for row in islice(rows, TITLE_ROWS):
        top.append(row)
        if any(map(known, row.cells)):
            break
    if top and all(row.fault for row in top):
        raise InputError(f"{name}: {top[0].fault}")
    columns = list(dict.fromkeys(column for row in top for column in row.cells))
    return Table(name, columns, chain(top, rows), is_typed=True)


def _sheet(name: str, rows: Iterator[Cells], known: Known, bare: str) -> Table:
    top = list(islice(rows, TITLE_ROWS))
    headers = [row for row in top if any(map(known, filled(row.values)))]
    if not headers:
        return _headless(name, chain(top, rows), bare, "row")
    header = next((row for row in headers if len(filled(row.values)) > 1), headers[0])
    return _under(name, header.values, chain(top[top.index(header) + 1 :], rows), "row")


def _headless(name: str, rows: Iterator[Cells], bare: str, unit: str) -> Table:
    """With no known name, the header is the first of the widest rows, unless it is a sentence."""
    top = list(islice((row for row in rows if filled(row.values)), TITLE_ROWS))
    if not top:
        return Table(name, [bare], iter(()))
    header = max(top, key=lambda row: len(filled(row.values)))
    if len(header.values) == 1 and _SENTENCE.fullmatch(as_text(header.values[0]).strip()):
        return _under(name, [bare], chain(top, rows), unit)
    return _under(name, header.values, chain(top[top.index(header) + 1 :], rows), unit)


def _under(name: str, header: list[Any], rows: Iterable[Cells], unit: str, mark: str = "") -> Table:
    typed = [as_text(value).strip() for value in header]
    columns: dict[str, str] = {}
    for place, text in enumerate(typed, 1):
        column, copy = text or f"column {place}", 1
        while column in columns or (column != text and column in typed):
            copy += 1
            column = f"{text or 'column'} {copy}"
        columns[column] = text
    width = len(columns)

    def read() -> Iterator[Row]:
        for number, values, fault in rows:
            texts = filled(values)
            is_fence = len(texts) == 1 and FENCE.fullmatch(texts[0])
            if not texts or is_fence or (len(texts) > 1 and values == header):
                continue
            if filled(values[width:]):
                values = [*values[: width - 1], mark.join(values[width - 1 :])]
                fault = fault or "there are more cells than columns; check its quotes"
            cells = dict(zip(columns, chain(values, [None] * width), strict=False))
            yield Row(f"{unit} {number}", cells, fault and f"{unit} {number}: {fault}")

    headers = {column: text for column, text in columns.items() if column != text}
    return Table(name, list(columns), read(), headers)
