"""Results as columns beside a user's own."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from gumption.drawing.text import chain
from gumption.results import Answer, Check, Explanation, Failure, Result
from gumption.tables import Row, Table, column_key, output_format, write_table

_CHECK = ["verdict", "plausibility", "worst_sentence"]
COLUMNS = {
    "check": [*_CHECK, "error"],
    "explain": [*_CHECK, "explanation", "bridge_concepts", "paths", "graph", "error"],
    "answer": ["answer", "probability", "probabilities", "skill", "focus", "error"],
}
NUMBERS = ("plausibility", "probability")
_NESTED = ["sentences", "source_concepts", "skills"]  # the fields that only JSON gets
_SHOWN = 3


def flatten(kind: str, result: Result) -> dict[str, str | float | None]:
    """A result under `COLUMNS[kind]`."""
    cells: dict[str, str | float | None] = dict.fromkeys(COLUMNS[kind])
    if isinstance(result, Failure):
        cells["error"] = result.error
    if isinstance(result, Check):
        cells |= {name: getattr(result, name) for name in _CHECK}
    if isinstance(result, Explanation):
        bridges = result.bridge_concepts
        paths = [chain(each.paths[0], each.concept) for each in bridges if each.paths]
        cells["explanation"], cells["graph"] = result.explanation, result.graph
        cells["bridge_concepts"] = "; ".join(each.concept for each in bridges) or None
        cells["paths"] = "; ".join(paths) or None
    if isinstance(result, Answer):
        rounded = {choice: round(share, 4) for choice, share in result.probabilities.items()}
        cells["answer"], cells["probability"] = result.answer, result.probabilities[result.answer]
        cells["probabilities"] = json.dumps(rounded, ensure_ascii=False)
        cells["skill"] = max(result.skills, key=result.skills.__getitem__, default=None)
        cells["focus"] = "; ".join(each.word for each in result.focus[:_SHOWN]) or None
    return cells


def free_names(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """What to call each of our columns so that it is not taken for one of theirs."""
    taken, names = set(map(column_key, theirs)), {}
    for name in ours:
        names[name] = name
        while column_key(names[name]) in taken:
            names[name] = f"gumption_{names[name]}"
    return names


def write_results(
    file: IO[bytes],
    name: str,
    kind: str,
    table: Table,
    rows: Callable[[], Iterable[Row]],
    results: Callable[[], Iterable[Result]],
) -> None:
    """Write the `rows` of `table`, each with its result, in the format that `name` ends in.

    JSON has room for the whole result, so it gets the fields of `to_dict()` and not flat columns.
    """
    theirs = dict.fromkeys(column for row in rows() for column in row.cells)
    is_json = "json" in output_format(name)
    names = free_names(COLUMNS[kind] + (_NESTED if is_json else []), theirs)

    def joined() -> Iterator[dict[str, Any]]:
        for row, result in zip(rows(), results(), strict=True):
            if is_json:  # the id and the text are theirs, where they have them
                ours = {names.get(field, field): each for field, each in result.to_dict().items()}
                yield row.cells | {field: ours[field] for field in ours if field not in row.cells}
            else:
                yield theirs | row.cells | {names[c]: v for c, v in flatten(kind, result).items()}

    types = {names[c]: "double" if c in NUMBERS else "string" for c in COLUMNS[kind]}
    write_table(file, name, joined, table.headers, {**table.types, **types})
