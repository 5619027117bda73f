"""A system's predictions, read and lined up with the examples that they are for."""

import json
import os
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gumption.data.examples import TRUTH, YES_NO, Example, Explained, Labelled, Question, group_key
from gumption.errors import InputError
from gumption.results import Result
from gumption.tables import Source, as_text, column_key, read_lines, read_table

Row = dict[str, Any]
Given = str | os.PathLike[str] | Iterable[str | float | Mapping[str, Any] | Result]

FIELDS = {Explained: "explanation", Labelled: "plausibility", Question: "answer"}
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json")
_PLAIN = "prediction"
_TRUTH = TRUTH | {"sensible": True, "nonsense": False}


@dataclass(frozen=True)
class Prediction:
    """What a system gave for one item. `text` is an explanation or an answer."""

    text: str = ""
    plausibility: float | None = None
    verdict: str | None = None
    bridges: tuple[str, ...] | None = None

    @property
    def is_empty(self) -> bool:
        return not self.text and self.plausibility is None


@dataclass(frozen=True)
class Predictions:
    """One for each example. `by_pair` says that the system only chose within ComVE-A's pairs."""

    name: str
    rows: list[Row]
    items: list[Prediction]
    by_pair: bool = False


def read_rows(given: Given) -> tuple[str, list[Row]]:
    """A name for messages, and the rows of a file of JSON lines, plain lines or a table."""
    if not isinstance(given, str | os.PathLike):
        return "the list", [_as_row(each) for each in given]
    path = Path(given)
    suffix = Source.of(path).suffix
    if suffix in _TABLES:
        return str(path), _table_rows(path)
    lines = [line.strip() for line in read_lines(path)]
    if suffix != ".jsonl" and not next(filter(None, lines), "").startswith('{"'):
        return str(path), [{_PLAIN: line} for line in lines]
    return str(path), [_json_row(path, n, line) for n, line in enumerate(lines, 1) if line]


def read_predictions(
    given: Given, examples: Sequence[Example], data: str, *, by_text: bool = False
) -> Predictions:
    """The predictions in `given`, if there is one for each example. `data` names the examples.

    `by_text` lets rows that name their input be more than the examples, as a file's rows may be.
    """
    name, rows = read_rows(given)
    first = examples[0]
    by_pair = isinstance(first, Labelled) and first.pair is not None and _picks(rows, examples)
    if by_pair:
        picks = [row[_PLAIN] for row in rows[: len(examples) // 2]]
        rows = [{_PLAIN: int(str(pick) != side)} for pick in picks for side in "01"]
    rows = _without_blank_end(rows, len(examples))
    if by_text and len(rows) > len(examples):
        rows = _matching(rows, examples) or rows
    if len(rows) != len(examples):
        raise InputError(
            f"{name} has {len(rows):,} predictions, and {data} has {len(examples):,} items"
        )
    _require_order(name, rows, examples)
    columns, items = predicted_columns(name, rows, FIELDS[type(first)]), []
    for number, (row, example) in enumerate(zip(rows, examples, strict=True), 1):
        try:
            items.append(read_prediction(row, columns, example))
        except InputError as error:
            raise InputError(f"{name}, prediction {number}: {error}") from None
    if isinstance(first, Question) and count_strays(examples, items) == len(items):
        raise InputError(f"{name} names no question's choice: give a choice's text or its letter")
    return Predictions(name, rows, items, by_pair)


def predicted_columns(name: str, rows: Sequence[Row], field: str) -> list[str]:
    """Where the prediction, the verdict and the bridge concepts are.

    A file job adds "gumption_answer" to rows that have an "answer", which is then their label.
    """
    present = set().union(*rows)

    def column(*names: str) -> str:
        added = [each for each in present if re.fullmatch(f"(gumption_)+{names[-1]}", each)]
        return max(added, key=len, default=next((n for n in names if n in present), ""))

    if not (predicted := column(_PLAIN, field)) and not all("error" in row for row in rows):
        raise InputError(f"{name} has no field '{field}' or '{_PLAIN}'")
    return [predicted, column("verdict"), column("bridge_concepts")]


def input_of(row: Row) -> str:
    """The statement or question that a row says it is for, if it does."""
    return as_text(row.get("statement") or row.get("question"))


def require_writable(path: Path) -> None:
    """Refuse a file that `write_predictions` could not write, before the work is done."""
    if path.suffix.lower() not in (".jsonl", ".txt"):
        raise InputError(f"name {path} .jsonl for JSON lines, or .txt for one prediction a line")
    require_new(path)


def require_new(path: Path) -> None:
    """Refuse to replace a file, or to write one in a folder that is not there."""
    if path.exists():
        raise InputError(f"{path} exists: choose a new file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")


def write_predictions(path: Path, rows: Sequence[Row], examples: Sequence[Example]) -> None:
    """Write a new file of JSON lines or, for .txt, a submission: one bare prediction a line."""
    field, plain = FIELDS[type(examples[0])], path.suffix.lower() == ".txt"
    with path.open("x", encoding="utf-8") as file:
        for row in rows:
            print(
                " ".join(str(row.get(field, "")).split()) if plain else json.dumps(row), file=file
            )


def count_strays(examples: Sequence[Example], items: Sequence[Prediction]) -> int:
    """How many answers are none of their question's choices."""
    return sum(
        isinstance(example, Question) and item.text not in ("", *(example.choices or YES_NO))
        for example, item in zip(examples, items, strict=True)
    )


def _as_row(given: object) -> Row:
    if isinstance(given, Result):
        return given.to_dict()
    return dict(given) if isinstance(given, Mapping) else {_PLAIN: given}


def _json_row(path: Path, number: int, line: str) -> Row:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise InputError(f"{path}, line {number}: this is not JSON ({error})") from None
    if isinstance(row, list):
        raise InputError(f"{path}, line {number}: give one prediction a line, not a list")
    return _as_row(row)


def _table_rows(path: Path) -> list[Row]:
    known = {*FIELDS.values(), _PLAIN}
    table = read_table(path, lambda h: column_key(h).removeprefix("gumption") in known, _PLAIN)
    rows = []
    for row in table.rows:
        if row.fault:
            raise InputError(f"{path}, {row.fault}")
        rows.append({"_".join(key.lower().split()): cell for key, cell in row.cells.items()})
    return rows


def _matching(rows: Sequence[Row], examples: Sequence[Example]) -> list[Row] | None:
    """The first row for each example, if their texts leave no doubt."""
    by_key = {group_key(input_of(row)): row for row in reversed(rows)}
    keys = [group_key(example.text) for example in examples]
    is_clear = len(set(keys)) == len(keys) and by_key.keys() >= set(keys)
    return [by_key[key] for key in keys] if is_clear else None


def _without_blank_end(rows: list[Row], count: int) -> list[Row]:
    """An editor's empty lines after the last prediction are not predictions."""
    return rows[:count] if all(row == {_PLAIN: ""} for row in rows[count:]) else rows


def _picks(rows: list[Row], examples: Sequence[Example]) -> bool:
    """Whether these are ComVE-A's own labels: for each pair, which sentence is the nonsense."""
    rows = _without_blank_end(rows, len(examples) // 2)
    return 2 * len(rows) == len(examples) and all(str(r.get(_PLAIN)) in ("0", "1") for r in rows)


def _require_order(name: str, rows: Sequence[Row], examples: Sequence[Example]) -> None:
    texts = list(map(input_of, rows))
    for number, (text, example) in enumerate(zip(texts, examples, strict=True), 1):
        # ComVE-B's statement, which is its group, may be asked about in any wording.
        is_reworded = isinstance(example, Question) and example.group in group_key(text)
        if text and example.text and group_key(text) != group_key(example.text) and not is_reworded:
            raise InputError(
                f"{name}, prediction {number}: it is for '{text[:60]}', "
                f"and item {number} is '{example.text[:60]}'"
            )
    ids, counted = [str(row.get("id")) for row in rows], [str(n + 1) for n in range(len(rows))]
    if not any(texts) and ids != counted and set(ids) == set(counted):
        raise InputError(f"{name} is not in the data's order: sort it by id")


def read_prediction(row: Row, columns: Sequence[str], example: Example) -> Prediction:
    """One row's prediction, from its `predicted_columns`. A failed row has an empty one."""
    value, verdict, bridges = map(row.get, columns)
    if isinstance(value, list | tuple | dict):
        raise InputError(f"it is a {type(value).__name__}, not one value")
    text = as_text(value).strip()
    if isinstance(example, Labelled):
        return Prediction(plausibility=_plausibility(text), verdict=verdict or None)
    if isinstance(example, Question):
        return Prediction(_choice(" ".join(text.split()), example.choices))
    return Prediction(text, bridges=_bridges(bridges))


def _plausibility(text: str) -> float | None:
    if not text:
        return None
    try:
        number = float(_TRUTH.get(text.lower(), text))
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise InputError(f"'{text[:40]}' is neither a probability nor yes or no")
    return number


def _choice(text: str, choices: Sequence[str]) -> str:
    """The choice that `text` names: exactly, by its letter, or in other capitals."""
    if not choices:
        return {True: "yes", False: "no", None: text}[_TRUTH.get(_bare(text))]
    exact = {" ".join(choice.split()): choice for choice in choices}
    lettered = dict(zip(string.ascii_uppercase, choices, strict=False))
    loose = {_bare(name): choice for name, choice in (lettered | exact).items()}
    return (lettered | exact).get(text) or loose.get(_bare(text) or " ", text)


def _bare(text: str) -> str:
    return text.casefold().rstrip(".")


def _bridges(listed: object) -> tuple[str, ...] | None:
    if listed is None:
        return None
    if isinstance(listed, str):  # as a file job writes them in a table
        return tuple(filter(None, map(str.strip, listed.split(";"))))
    if isinstance(listed, list | tuple):
        names = [each.get("concept") if isinstance(each, dict) else each for each in listed]
        if all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise InputError("its bridge_concepts are not a list of concepts")
