"""What every format is read into."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

MAX_ROW_BYTES = 1_000_000
MAX_CELL = 32_767  # characters in a spreadsheet's cell


@dataclass(frozen=True)
class Row:
    """`where` is its place in the file, such as "line 7". One with a `fault` was not well read."""

    where: str
    cells: dict[str, Any]
    fault: str | None = None


@dataclass(frozen=True)
class Table:
    """Rows that can be read once. In JSON, later rows may have other columns than the first.

    `headers` holds the typed header of each column that needed a name of its own, being blank or
    a repeat. `types` holds Parquet's. If `is_typed`, a number was stored as one on purpose.
    """

    name: str
    columns: list[str]
    rows: Iterator[Row]
    headers: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, Any] = field(default_factory=dict)
    is_typed: bool = False


def limited(row: Row) -> Row:
    """`row`, or if it is past the limit a faulty one without its long cells."""
    texts = {name: as_text(cell) for name, cell in row.cells.items()}
    if sum(len(text.encode()) for text in texts.values()) <= MAX_ROW_BYTES:
        return row
    kept = {name: row.cells[name] if len(texts[name]) <= MAX_CELL else None for name in texts}
    return Row(row.where, kept, f"{row.where} is too long: the limit for a row is 1 MB")


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def as_text(cell: object) -> str:
    """A cell as a text file would hold it. What is not valid Unicode is spelt with backslashes."""
    if not isinstance(cell, str):
        if is_missing(cell):
            return ""
        if isinstance(cell, list | tuple | dict | bool):
            cell = json.dumps(cell, ensure_ascii=False, default=as_text)
        cell = cell.isoformat() if isinstance(cell, date | time) else str(cell)
    return cell if cell.isascii() else cell.encode(errors="backslashreplace").decode()
