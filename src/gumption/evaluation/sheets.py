"""Blind pairwise sheets for human evaluation (section 4.6 of Ji et al. 2020)."""

import json
import random
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

from gumption.data.examples import Explained, group_key
from gumption.errors import InputError, StorageError
from gumption.evaluation.predictions import input_of, read_predictions, read_rows, require_new
from gumption.evaluation.scoring import Dataset
from gumption.tables import output_format, write_table

CRITERIA = ("fluency", "reasonability", "informativeness")
ERRORS = ("repetition", "overstatement", "unrelated", "chaotic")
KEY_SUFFIX = ".key.json"
_FORMAT = 1
_TO_FILL = [
    *(f"{criterion} (1, 2 or tie)" for criterion in CRITERIA),
    *(f"error in {side} ({', '.join(ERRORS)})" for side in (1, 2)),
]


def write_sheet(
    first: Path, second: Path, output: Path, dataset: Dataset | None, items: int, seed: int
) -> tuple[int, Path]:
    """Write a sheet of up to `items` statements, and beside it the key to which system is which.

    Returns the number of statements and the key's path.
    """
    if items < 1:
        raise InputError(f"a sheet needs at least 1 item, not {items}")
    output_format(output.name)
    key = output.with_name(output.name + KEY_SUFFIX)
    for path in (output, key):
        require_new(path)
    pairs = _pairs(first, second, dataset)
    # The texts are part of the seed, so that one sheet's sides say nothing of another's.
    draw = random.Random(json.dumps([seed, items, pairs]))
    chosen = draw.sample(list(pairs), min(items, len(pairs)))
    start = draw.randrange(2)
    sides = draw.sample([1 + (start + n) % 2 for n in range(len(chosen))], len(chosen))
    code = "".join(draw.choices("bcdfghjkmnpqrstvwxz", k=6))
    rows, places = [], {}
    for number, (index, side) in enumerate(zip(chosen, sides, strict=True), 1):
        statement, *outputs = pairs[index]
        left, right = outputs if side == 1 else outputs[::-1]
        row = {"item": f"{code}-{number}", "statement": statement}
        rows.append(row | {"explanation 1": left, "explanation 2": right} | dict.fromkeys(_TO_FILL))
        places[row["item"]] = {"id": str(index), "first_system_is": side}
    write_table(sheet := BytesIO(), output.name, lambda: rows)
    record = {"format": _FORMAT, "systems": [str(first), str(second)], "items": places}
    key.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    output.write_bytes(sheet.getvalue())
    return len(rows), key


def find_key(item: str, paths: Iterable[Path]) -> dict[str, Any]:
    """The key, of those at `paths`, that lists `item`."""
    for path in paths:
        try:
            key = dict(json.loads(path.read_bytes()))
            version, listed = key["format"], key["items"]
        except (ValueError, TypeError, KeyError):
            raise StorageError(f"{path} is damaged, or is not the key to a sheet") from None
        if version > _FORMAT:
            raise StorageError(f"the key {path} has format {version}: upgrade Gumption")
        if item in listed:
            return key
    raise InputError(f"no key lists the item '{item}': give the sheet's {KEY_SUFFIX} with --key")


def _pairs(first: Path, second: Path, dataset: Dataset | None) -> dict[int, tuple[str, ...]]:
    """By its number, each statement that either system explained, with both explanations."""
    if dataset and dataset.kind != "explainer":
        raise InputError(f"{dataset.title} has no explanations to judge")
    examples = dataset.examples if dataset else _statements(first, second)
    systems = [
        dataset.read(path) if dataset else read_predictions(path, examples, "the other file")
        for path in (first, second)
    ]
    rows = zip(examples, *(system.items for system in systems), strict=True)
    pairs: dict[int, tuple[str, ...]] = {
        number: (example.text, one.text, other.text)
        for number, (example, one, other) in enumerate(rows, 1)
        if example.text and (one.text or other.text)
    }
    if not pairs:
        raise InputError(f"{first} and {second} hold no explanations")
    return pairs


def _statements(*paths: Path) -> list[Explained]:
    for path in paths:
        _, rows = read_rows(path)
        if any(texts := list(map(input_of, rows))):
            return [Explained(text, group_key(text), ()) for text in texts]
    raise InputError("neither file holds the statements: say where they are with --data")
