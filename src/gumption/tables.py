"""Lines and cells of text files, as people and spreadsheets save them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from gumption.errors import InputError

TITLE_ROWS = 20  # how far down a header is looked for


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast("IO[bytes]", file)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8, UTF-16 or Windows-1252 file."""
    from charset_normalizer import from_bytes

    with open_bytes(path) as file:
        match = from_bytes(file.read(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    yield from io.StringIO(str(match), newline=None)


def read_cells(path: Path, least_columns: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Line number and trimmed cells of each row that is not empty or an opening # comment."""
    lines = read_lines(path)
    top = list(islice(lines, 50))
    delimiter = max("\t,;|", key=lambda mark: _rows_that_agree(top, mark, max(2, least_columns)))
    reader = csv.reader(chain(top, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    started = False
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and (started or not cells[0].startswith(("# ", "sep="))):
                started = True
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; check its quotes") from error


def _rows_that_agree(lines: list[str], delimiter: str, least_columns: int) -> int:
    rows = csv.reader((line[:4096] for line in lines), delimiter=delimiter)
    return sum(len(row) >= least_columns for row in rows)


def column_key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", header).lower()
