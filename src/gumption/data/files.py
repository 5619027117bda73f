"""Labelled examples from a benchmark's name or a user's table."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from gumption.data.benchmarks import BENCHMARKS, read_benchmark
from gumption.data.examples import Example, Explained, Labelled, Question, group_key
from gumption.errors import InputError
from gumption.storage import ASSETS
from gumption.tables import TITLE_ROWS, column_key, read_cells

Row = dict[str, list[str]]  # the filled cells under each column name, less its number

_PACKAGED = {"everyday-styles": ASSETS / "training" / "everyday-styles.tsv"}
_TRUTH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_NAMES = {"sentence": "statement", "text": "statement"}


def load_examples(name: str, split: str) -> list[Example]:
    """The examples of a benchmark's split, or all those of a CSV or TSV file."""
    if name in BENCHMARKS:
        return read_benchmark(name, split)
    path = _PACKAGED.get(name, Path(name))
    if not path.exists():
        raise InputError(f"'{name}' is neither a file nor one of {', '.join(BENCHMARKS)}")
    columns, rows = _read_table(path)
    if "question" in columns:
        examples: list[Example] = [_question(where, row) for where, row in rows]
    elif "explanation" in columns and "sensible" in columns:
        raise InputError(f"{path} has both an explanation and a sensible column; keep one")
    elif "explanation" in columns:
        examples = list(_explained(rows))
    else:
        examples = [_labelled(where, row) for where, row in rows]
    if not examples:
        raise InputError(f"{path} has a header and no rows")
    return examples


def _read_table(path: Path) -> tuple[list[str], Iterator[tuple[str, Row]]]:
    rows = read_cells(path)
    wanted = [{"question", "answer"}, {"statement", "explanation"}, {"statement", "sensible"}]
    for _, header in islice(rows, TITLE_ROWS):
        keys = [re.sub(r"\d+$", "", column_key(cell)) for cell in header]
        keys = [re.sub("^(choice|option)[a-z]?$", "choice", key) for key in keys]
        columns = [_NAMES.get(key, key) for key in keys]
        if any(needed <= set(columns) for needed in wanted):
            return columns, (_row(f"{path}, line {n}", columns, cells) for n, cells in rows)
    raise InputError(
        f"{path} needs a header with the columns statement and explanation, "
        "statement and sensible, or question and answer"
    )


def _row(where: str, columns: list[str], cells: list[str]) -> tuple[str, Row]:
    if any(cells[len(columns) :]):
        raise InputError(f"{where}: there are more cells than columns; check its quotes")
    row: Row = {}
    for column, cell in zip(columns, cells, strict=False):
        if cell:
            row.setdefault(column, []).append(" ".join(cell.split()))
    return where, row


def _cell(where: str, row: Row, column: str) -> str:
    cells = row.get(column, [])
    if len(cells) != 1:
        raise InputError(f"{where}: {'several columns hold a' if cells else 'no'} {column}")
    return cells[0]


def _truth(where: str, row: Row, column: str) -> bool:
    cell = _cell(where, row, column)
    if cell.lower() not in _TRUTH:
        raise InputError(f"{where}: '{cell}' under {column} is neither yes nor no")
    return _TRUTH[cell.lower()]


def _labelled(where: str, row: Row) -> Labelled:
    text = _cell(where, row, "statement")
    group = " ".join(row.get("group", ())) or group_key(text)
    return Labelled(text, group, _truth(where, row, "sensible"))


def _question(where: str, row: Row) -> Question:
    text, choices = _cell(where, row, "question"), tuple(row.get("choice", ()))
    if not choices:
        return Question(text, group_key(text), (), "yes" if _truth(where, row, "answer") else "no")
    answer = _cell(where, row, "answer")
    if answer not in choices:
        raise InputError(f"{where}: the answer '{answer}' is not one of the choices")
    return Question(text, group_key(text), choices, answer)


def _explained(rows: Iterator[tuple[str, Row]]) -> Iterator[Explained]:
    references: dict[str, list[list[str]]] = {}
    for where, row in rows:
        if "explanation" not in row:
            raise InputError(f"{where}: no explanation")
        references.setdefault(_cell(where, row, "statement"), []).append(row["explanation"])
    for text, lists in references.items():
        yield Explained(text, group_key(text), tuple(chain(*lists)))
