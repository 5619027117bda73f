"""Benchmarks' own files, which keep their labels in a second file beside them."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from gumption.data.inputs import FALSE_STATEMENT, Inputs, Item
from gumption.errors import InputError
from gumption.tables import Row, column_key, read_lines

Rows = list[tuple[Row, Item]]


def with_labels(path: Path, inputs: Inputs, rows: Rows) -> Rows:
    """`rows`, with a column of labels added if they are ComVE's or from a `.source` file."""
    is_pair = len(inputs.columns) == 2
    if path.suffix == ".source":
        labels = _targets(path, rows)
    elif is_pair or column_key(inputs.columns[0]) == FALSE_STATEMENT:
        column = "nonsense" if is_pair else "answerkey" if inputs.what == "question" else "reasons"
        labels = _answers(path, rows, column, is_needed=is_pair or _has_only_inputs(inputs))
    else:
        return rows
    return [
        (replace(row, cells=row.cells | own), item)
        for (row, item), own in zip(rows, labels, strict=True)
    ]


def _has_only_inputs(inputs: Inputs) -> bool:
    keys = set(map(column_key, inputs.table.columns))
    return keys <= {"id", FALSE_STATEMENT, "optiona", "optionb", "optionc"}


def _targets(path: Path, rows: Rows) -> list[dict[str, Any]]:
    """A line of tab-separated explanations for each line of statements."""
    beside = path.with_suffix(".target")
    if not beside.is_file():
        raise InputError(f"{path} has no labels: they belong beside it, in {beside.name}")
    sources, targets = list(read_lines(path)), list(read_lines(beside))
    if len("".join(sources).rstrip().split("\n")) != len("".join(targets).rstrip().split("\n")):
        raise InputError(f"{path} and {beside.name} have different numbers of lines")
    by_line = {f"line {number}": line.split("\t") for number, line in enumerate(targets, 1)}
    return [{"reasons": by_line[row.where]} for row, _ in rows]


def _answers(path: Path, rows: Rows, column: str, is_needed: bool) -> list[dict[str, Any]]:
    """ComVE's answer files have no header, and are joined by id."""
    if not is_needed:
        return [{}] * len(rows)
    name = re.sub(r"(dev|test|trial)_data", "gold_answers", path.name)
    beside = path.with_name(name.replace("data_all", "answers_all"))
    if beside == path or not beside.is_file():
        example = "subtaskA_gold_answers.csv for subtaskA_dev_data.csv"
        raise InputError(
            f"{path} has no labels: they belong beside it, in "
            + (f"a file named like {example}" if beside == path else beside.name)
        )
    by_id = {cells[0].strip(): cells[1:] for cells in csv.reader(read_lines(beside)) if cells}
    found = [by_id.get(item.id, []) for _, item in rows]
    return [{column: cells if column == "reasons" else "".join(cells[:1])} for cells in found]
