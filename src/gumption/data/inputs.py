"""The statements or questions in a user's table."""

import ast
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gumption.errors import InputError
from gumption.tables import Row, Source, Table, as_text, column_key, read_table
from gumption.tables.cells import quoted
from gumption.tables.rows import is_missing

PAIR = ("sent0", "sent1")  # ComVE-A's columns
FALSE_STATEMENT = "falsesent"  # ComVE-B's and ComVE-C's
# The keys of the columns that may hold each thing, in order of precedence.
_TEXTS = {"sentence", "sentences", "text", "texts", "claim", FALSE_STATEMENT}
_NAMES = {
    "statement": [{"statement", "statements"}, _TEXTS, set(PAIR)],
    "question": [{"question", "questions"}, {"stem", "prompt", "query", "statement", *_TEXTS}],
}
_LISTS = ("choices", "options")
_CHOICE = re.compile(r"(?:choice|option|answer|)(\d+|[a-h])|(?:choice|option)([i-z]?)")


@dataclass(frozen=True)
class Reading:
    """What a user says about a file: the `column` of text and the workbook's `sheet`.

    `label` is a column of labels, and `sensible` the value in it that means sensible.
    """

    column: str | None = None
    sheet: str | None = None
    label: str | None = None
    sensible: str | None = None


@dataclass(frozen=True)
class Item:
    """One row's input: a text, or ComVE-A's two. `number` counts rows from 1."""

    number: int
    id: str
    texts: Sequence[str] = ()
    choices: Sequence[str] = ()
    error: str | None = None


@dataclass(frozen=True)
class Inputs:
    """A table, and which of its columns hold `what`: a "statement" or a "question"."""

    table: Table
    what: str
    columns: list[str]

    def __iter__(self) -> Iterator[tuple[Row, Item]]:
        for number, row in enumerate(self.table.rows, 1):
            yield row, self.item(number, row)

    def item(self, number: int, row: Row) -> Item:
        name = as_text(find(row.cells, "id")).strip() or str(number)
        if row.fault:
            return Item(number, name, error=row.fault)
        try:
            texts = [self._text(find(row.cells, column)) for column in self.columns]
            if self.what == "statement":
                return Item(number, name, texts)
            choices = [text for _, text in self.choices(row) if text]
        except InputError as error:
            return Item(number, name, error=str(error))
        if column_key(self.columns[0]) == FALSE_STATEMENT and choices:
            texts = [f'Why is "{texts[0]}" against common sense?']
        return Item(number, name, texts, choices)

    def choices(self, row: Row) -> list[tuple[str, str]]:
        """The letter and text of each choice, blank ones included."""
        cells, asked = row.cells, find(row.cells, self.columns[0])
        listed = asked.get("choices") if isinstance(asked, dict) else None  # CommonsenseQA
        for name in _LISTS:
            listed = find(cells, name) if is_missing(listed) else listed
        if as_text(listed).strip():
            return _listed(listed)
        numbered = _choice_columns([name for name in cells if name not in self.columns])
        return _lettered([cells[name] for name in numbered])

    def _text(self, cell: object) -> str:
        if isinstance(cell, dict) and self.what == "question":
            cell = cell.get("stem", cell)
        if not self.table.is_typed:
            cell = cell if isinstance(cell, str) else as_text(cell)
        if not isinstance(cell, str):
            found = "missing" if is_missing(cell) else f"{type(cell).__name__}, not text"
            raise InputError(f"the {self.what} is {found}")
        return unicodedata.normalize("NFC", cell).strip()


def read_inputs(
    source: Source | str | os.PathLike[str], what: str | None, reading: Reading | None = None
) -> Inputs:
    """Open a file of `what`: "statement", "question", or None for whichever it holds."""
    reading = reading or Reading()
    if reading.column:
        key = column_key(reading.column)
        keys = {key, key.rstrip("0123456789")} - {""}  # a repeated header is given a number
    else:
        keys = {key for name in ([what] if what else _NAMES) for own in _NAMES[name] for key in own}

    def known(header: str) -> bool:
        return header == reading.column or column_key(header) in keys

    table = read_table(source, known, what or "statement", reading.sheet)
    if what is None:
        present = {column_key(name) for name in table.columns}
        asks = present & {"question", "questions", "answer", "answerkey", "choices", "optiona"}
        what = "question" if asks and "sensible" not in present else "statement"
    return inputs_of(table, what, reading.column)


def inputs_of(table: Table, what: str, column: str | None = None) -> Inputs:
    """Find the column of text, or say which it could be."""
    if not table.columns:
        raise InputError(f"{table.name} has no rows")
    if column:
        return Inputs(table, what, [named_column(table, column, "--column")])
    typed = {name: column_key(table.headers.get(name, name)) for name in table.columns}
    for keys in _NAMES[what]:
        found = [name for name, key in typed.items() if key in keys]
        if sorted(typed[name] for name in found) == list(PAIR):
            return Inputs(table, what, sorted(found, key=typed.__getitem__))
        if len(found) == 1:
            return Inputs(table, what, found)
        if found:
            raise InputError(
                f"{table.name} could have its {what}s under {quoted(found)}: name one with --column"
            )
    raise InputError(
        f"{table.name} has no column '{what}', only {quoted(table.columns)}: name one with "
        "--column, or add a header"
    )


def named_column(table: Table, name: str, option: str) -> str:
    """The column that a user means by `name`."""
    if name in table.columns:
        return name
    found = [each for each in table.columns if column_key(each) == column_key(name)]
    if len(found) != 1:
        raise InputError(
            f"{table.name} has no column '{name}': give {option} one of {quoted(table.columns)}"
        )
    return found[0]


def find(cells: Mapping[str, Any], name: str) -> Any:
    """The cell under `name`, however that is spelt."""
    if name in cells:
        return cells[name]
    key = column_key(name)
    return next((cell for each, cell in cells.items() if column_key(each) == key), None)


def as_list(cell: object) -> Any:
    """A list or mapping that a text file holds as JSON or as Python prints it, or else `cell`."""
    if isinstance(cell, str) and re.fullmatch(r"\s*[\[{(].*[\]})]\s*", cell, re.DOTALL):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(found := parse(cell.strip()), list | tuple | dict):
                    return found
    return cell


def holds_choices(name: str) -> bool:
    """Whether a column of this name may be read for choices."""
    return column_key(name) in _LISTS or bool(_CHOICE.fullmatch(column_key(name)))


def _choice_columns(names: list[str]) -> list[str]:
    """`choice 1`, `Option B` and the like in their order, or else a run of bare letters from A."""
    names = [name for name in names if column_key(name) not in _LISTS]
    matches = {name: _CHOICE.fullmatch(column_key(name)) for name in names}
    marks = {name: match[1] or match[2] for name, match in matches.items() if match}
    found = [name for name in marks if marks[name] != column_key(name)]
    if not found and {"a", "b"} <= set(marks.values()):
        found = [name for name in marks if marks[name].isalpha()]
    return sorted(found, key=lambda name: (len(marks[name]), marks[name]))


def _listed(cell: object) -> list[tuple[str, str]]:
    listed = as_list(cell)
    if isinstance(listed, str):
        mark = next((mark for mark in "\n|;" if mark in listed.strip()), None)
        if mark is None:
            raise InputError(
                'the choices must be a list, such as ["fridge", "oven"] or fridge|oven'
            )
        listed = listed.strip().split(mark)
    if isinstance(listed, dict) and isinstance(listed.get("text"), list):  # as on the hub
        labels = listed.get("label") or ()
        if isinstance(labels, list) and len(labels) == len(listed["text"]):
            listed = dict(zip(map(as_text, labels), listed["text"], strict=True))
        else:
            listed = listed["text"]
    if isinstance(listed, dict):
        return [(label, _choice(text)) for label, text in listed.items()]
    if not isinstance(listed, list | tuple):
        raise InputError(f"the choices must be a list of texts, not {type(listed).__name__}")
    if all(isinstance(each, dict) and {"label", "text"} <= each.keys() for each in listed):
        return [(as_text(each["label"]), _choice(each["text"])) for each in listed]
    return _lettered(listed)


def _lettered(cells: Sequence[object]) -> list[tuple[str, str]]:
    return [(chr(ord("A") + min(place, 32)), _choice(cell)) for place, cell in enumerate(cells)]


def _choice(cell: object) -> str:
    if isinstance(cell, list | tuple | dict):
        raise InputError(f"a choice is {type(cell).__name__}, not text")
    return unicodedata.normalize("NFC", as_text(cell)).strip()
