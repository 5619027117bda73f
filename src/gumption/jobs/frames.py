"""Results as new columns of a pandas or polars frame, or of a batch from `datasets`."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

import gumption
from gumption.data.inputs import holds_choices, inputs_of
from gumption.engine import Gumption
from gumption.errors import InputError
from gumption.jobs.columns import COLUMNS, NUMBERS, flatten, free_names
from gumption.jobs.tasks import Kind, Task
from gumption.tables import Row, Table

Frame = TypeVar("Frame")


def annotate(
    frame: Frame,
    task: Kind = "check",
    *,
    column: str | None = None,
    engine: Gumption | None = None,
    force: bool = False,
    threshold: float | None = None,
    choices: Sequence[str] = (),
) -> Frame:
    """A copy of `frame` with the columns that an output table gets for `task`.

    `frame` is from pandas or polars, or is a mapping of columns such as `datasets.map` gives with
    `batched=True`. A missing text gets an error in its row. Blanks in a mapping are "" and NaN,
    since `datasets` takes each column's type from the first batch.
    """
    job, given = Task(task, force, threshold, tuple(choices)), cast("Any", frame)
    in_pandas, in_polars = (_is_frame(frame, library) for library in ("pandas", "polars"))
    if not (in_pandas or in_polars or isinstance(frame, Mapping)):
        raise InputError(f"annotate takes a DataFrame or a mapping, not {type(frame).__name__}")
    labels = {str(label): label for label in (given.columns if in_polars else given.keys())}
    try:
        table = Table("the frame", list(labels), iter(()), is_typed=True)
        inputs = inputs_of(table, job.reads, column)
    except InputError as error:
        raise InputError(str(error).replace("--column", "column=")) from None
    read = [name for name in labels if name in inputs.columns or holds_choices(name)]
    rows = zip(*(_cells(name, given[labels[name]]) for name in read), strict=True)
    items = [
        inputs.item(number, Row("", dict(zip(read, cells, strict=True))))
        for number, cells in enumerate(rows, 1)
    ]
    flat = [flatten(task, result) for result in job.run(engine or gumption._default, items)]
    added = given.clone() if in_polars else given.copy() if in_pandas else {}
    for ours, name in free_names(COLUMNS[task], labels).items():
        cells, is_number = [row[ours] for row in flat], ours in NUMBERS
        if in_polars:
            series = sys.modules["polars"].Series(name, cells, float if is_number else str)
            added = added.with_columns(series)
        elif in_pandas:
            added[name] = sys.modules["pandas"].array(cells, float if is_number else "string")
        else:
            added[name] = [(math.nan if is_number else "") if c is None else c for c in cells]
    return cast("Frame", added if in_pandas or in_polars else given | added)


def _is_frame(frame: object, library: str) -> bool:
    return library in sys.modules and isinstance(frame, sys.modules[library].DataFrame)


def _cells(name: str, column: Any) -> list[Any]:
    if isinstance(column, str) or _is_frame(column, "pandas") or not hasattr(column, "__len__"):
        raise InputError(f"'{name}' must be one column of values: with datasets, set batched=True")
    return list(map(_plain, column))


def _plain(value: Any) -> Any:
    """Python's own values in place of numpy's, pandas' and polars'."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for method in ("tolist", "to_list"):
        value = getattr(value, method)() if hasattr(value, method) else value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
