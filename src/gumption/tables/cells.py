"""Rows of cells, from delimited text or a workbook, before any header is known."""

import csv
import io
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from gumption.errors import InputError
from gumption.tables.rows import as_text
from gumption.tables.text import LONGEST, open_bytes, read_lines

TITLE_ROWS = 20  # how far down a header is looked for
DELIMITERS = "\t,;|"
WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how xlsx and xls files start


class Cells(NamedTuple):
    number: int
    values: list[Any]
    fault: str | None = None


@lru_cache(maxsize=1024)
def column_key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header)).lower()


def read_cells(path: Path, least_columns: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Line number and trimmed cells of each row that is not empty or an opening # comment."""

    def is_wide(values: list[Any]) -> bool:
        return len(filled(values)) >= least_columns

    with open_bytes(path) as file:
        is_workbook = file.peek(4).startswith(WORKBOOK)
        rows = read_sheet(file, str(path), None, is_wide) if is_workbook else None
    if rows is None:
        lines = read_lines(path)
        top = list(islice(lines, 50))
        rows = split_rows(chain(top, lines), likely_delimiter(top, least_columns))
    started = False
    for number, values, fault in rows:
        cells = [(as_text(value) if is_workbook else value).strip() for value in values]
        if any(cells) and (started or not cells[0].startswith(("# ", "sep="))):
            if fault:
                raise InputError(f"{path}, line {number}: {fault}")
            started = True
            yield number, cells


def filled(values: list[Any]) -> list[str]:
    """The trimmed text of the cells that have any."""
    return [text for value in values if (text := as_text(value).strip())]


def likely_delimiter(lines: list[str], least_columns: int = 2) -> str:
    """The mark that gives most of `lines` enough columns."""

    def wide_rows(mark: str) -> int:
        return sum(len(split_line(line[:4096], mark)) >= max(2, least_columns) for line in lines)

    return max(DELIMITERS, key=wide_rows)


def split_line(line: str, mark: str) -> list[str]:
    """The cells of one line. Quotes that do not enclose a whole cell are part of its text."""
    cell = rf'[{mark}] *+(?:"((?:[^"]|"")*+)" *(?=[{mark}]|\Z)|([^{mark}]*))'
    found = re.findall(cell, mark + line.removesuffix("\n"))
    return [bare or quoted.replace('""', '"') for quoted, bare in found]


def split_rows(lines: Iterator[str], mark: str) -> Iterator[Cells]:
    """CSV rows. A quote that is never closed spoils its own line, and not those after it."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST))
    ahead: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while size <= LONGEST and (line := ahead.popleft() if ahead else next(lines, "")):
            taken.append(line)
            size += len(line)
            yield line

    number = 1
    while True:
        reader = csv.reader(feed(), delimiter=mark, skipinitialspace=True, strict=True)
        try:
            row = Cells(number, next(reader))
        except StopIteration:
            return
        except csv.Error:
            ahead.extendleft(reversed(taken[1:]))
            del taken[1:]
            fault = "a quote is not closed; check its quotes" if taken[0].count('"') % 2 else None
            row = Cells(number, split_line(taken[0], mark), fault)
        yield row
        number += len(taken)
        taken.clear()


def read_sheet(
    file: io.BufferedReader, name: str, sheet: str | None, fits: Callable[[list[Any]], bool]
) -> Iterator[Cells]:
    """The rows of `sheet`, or else of the one visible sheet whose top has a row that `fits`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(file.read())) as book:
            listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in listed]
            if sheet is None:
                chosen = [each.name for each in listed if each.visible == SheetVisibleEnum.Visible]
            else:
                alike = [each for each in names if each.strip().lower() == sheet.strip().lower()]
                chosen = [sheet] if sheet in names else alike
            sheets = {each: book.get_sheet_by_name(each) for each in chosen}
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}") from error
    if not sheets and sheet is not None:
        raise InputError(f"{name} has no sheet '{sheet}': give --sheet one of {quoted(names)}")
    tops = {each: list(islice(_sheet_rows(sheets[each]), TITLE_ROWS)) for each in sheets}
    fitting = [each for each, top in tops.items() if any(fits(row.values) for row in top)]
    candidates = fitting or [each for each, top in tops.items() if top]
    if len(candidates) > 1:
        raise InputError(f"{name} has the sheets {quoted(candidates)}: name one with --sheet")
    return _sheet_rows(sheets[candidates[0]]) if candidates else iter(())


def _sheet_rows(sheet: Any) -> Iterator[Cells]:
    from python_calamine import CellError

    def plain(value: object) -> object:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)  # a workbook stores 7 as 7.0
        return value.value if isinstance(value, CellError) else value

    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else ()
    for number, values in enumerate(rows, 1):
        if filled(values):
            yield Cells(number, list(map(plain, values)))


def quoted(names: list[str], most: int = 12) -> str:
    """Names, listed for a message."""
    shown = [f"'{name[:40]}'" for name in names[:most]]
    return ", ".join(shown) + (f" and {len(names) - most} more" if names[most:] else "")
