"""Labelled examples from a benchmark's name or a user's file."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gumption.data.benchmarks import BENCHMARKS, read_benchmark
from gumption.data.examples import TRUTH, Example, Explained, Labelled, Question, group_key
from gumption.data.inputs import Inputs, Item, Reading, as_list, find, named_column, read_inputs
from gumption.data.layouts import with_labels
from gumption.data.text import require_choices, require_text
from gumption.errors import InputError
from gumption.storage import ASSETS
from gumption.tables import Row, as_text, column_key
from gumption.tables.cells import quoted

__all__ = ["Reading", "load_examples"]

log = logging.getLogger("gumption")
Rows = Sequence[tuple[Row, Item]]
Found = Iterator[tuple[str, Example | None]]  # a row's place, and its example unless unlabelled

_PACKAGED = ("everyday-styles", "everyday-questions")
_EXPLANATION = re.compile(r"(explanation|reference|reason)s?\d*")
_ANSWERS = ("answer", "answerkey", "correct answer")


def load_examples(name: str, split: str, reading: Reading | None = None) -> list[Example]:
    """The examples of a benchmark's split, or all those of a file, read as `reading` says.

    A file's rows that have no label, repeat another or contradict one are reported and skipped.
    """
    if name in BENCHMARKS:
        return read_benchmark(name, split)
    if name in _PACKAGED:  # taken as it is, like a benchmark
        inputs = read_inputs(ASSETS / "training" / f"{name}.tsv", None, Reading())
        rows = list(inputs)
        is_asked = inputs.what == "question"
        found = _questions(inputs, rows) if is_asked else _labelled(inputs, rows, Reading())
        return [each for _, each in found if each]
    if name != "-" and not Path(name).exists():
        raise InputError(f"'{name}' is neither a file nor one of {', '.join(BENCHMARKS)}")
    reading = reading or Reading()
    is_labelled = reading.label is not None or reading.sensible is not None
    inputs = read_inputs(name, "statement" if is_labelled else None, reading)
    rows, name = with_labels(Path(name), inputs, list(inputs)), inputs.table.name
    if not rows:
        raise InputError(f"{name} has no rows")
    columns = list(dict.fromkeys(column for row, _ in rows for column in row.cells))
    inputs = replace(inputs, table=replace(inputs.table, columns=columns))
    keys = set(map(column_key, columns))
    is_explained = any(map(_EXPLANATION.fullmatch, keys))
    if inputs.what == "question" and keys & set(map(column_key, _ANSWERS)):
        found = _questions(inputs, rows)
    elif len(inputs.columns) == 2:
        found = _pairs(name, rows)
    elif "sensible" in keys and "explanation" in keys and not is_labelled:
        raise InputError(
            f"{name} has both an explanation and a sensible column: keep one, or choose the "
            "labels with --label-column sensible"
        )
    elif is_labelled or "sensible" in keys:
        found = _labelled(inputs, rows, reading)
    elif is_explained:
        found = _explained(name, rows)
    else:
        raise InputError(
            f"{name} has no column sensible, explanation or answer, only {quoted(columns)}: for "
            "other labels, give --label-column and --sensible-value"
        )
    if not (examples := _distinct(name, found)):
        raise InputError(f"{name} has no row with a usable label")
    return examples


def _plain(cell: object) -> str:
    """One spelling for the ways a value gets typed."""
    text = " ".join(unicodedata.normalize("NFKC", as_text(cell)).lower().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text.rstrip(".!?") or text)


def _texts(name: str, row: Row, item: Item, is_needed: bool = True) -> list[str]:
    """A row's texts. An unlabelled row need have none, but it must have been read well."""
    if row.fault:
        raise InputError(f"{name}, {row.fault}")
    if is_needed and item.error:
        raise InputError(f"{name}, {row.where}: {item.error}")
    what = f"{name}, {row.where}: the text"
    return [" ".join(require_text(text, what).split()) for text in item.texts if is_needed]


def _labelled(inputs: Inputs, rows: Rows, reading: Reading) -> Found:
    name = inputs.table.name
    column = named_column(inputs.table, reading.label or "sensible", "--label-column")
    values = [_plain(find(row.cells, column)) for row, _ in rows]
    sound = [value for value, (row, _) in zip(values, rows, strict=True) if value and not row.fault]
    meanings = _meanings(name, column, list(dict.fromkeys(sound)), reading.sensible)
    for (row, item), value in zip(rows, values, strict=True):
        texts = _texts(name, row, item, bool(value))
        if not value:
            yield row.where, None
        elif value not in meanings:
            raise InputError(
                f"{name}, {row.where}: '{value}' under {column} is neither yes nor no; correct it, "
                "or say which label means sensible with --sensible-value"
            )
        else:
            yield row.where, Labelled(texts[0], _group(row, texts[0]), meanings[value])


def _group(row: Row, text: str) -> str:
    return " ".join(as_text(find(row.cells, "group")).split()) or group_key(text)


def _meanings(name: str, column: str, values: list[str], sensible: str | None) -> dict[str, bool]:
    """Whether each label means sensible."""
    if sensible is None and column_key(column) == "sensible":
        return TRUTH
    holds = f"{name} has {quoted(values) or 'nothing'} under {column}"
    if sensible is None:
        raise InputError(f"{holds}: say which means sensible with --sensible-value")
    wanted = TRUTH.get(_plain(sensible), _plain(sensible))
    kinds = {value: TRUTH.get(value, value) for value in values}
    expected = {True, False} if isinstance(wanted, bool) else {wanted}
    if expected.isdisjoint(kinds.values()):
        raise InputError(f"{holds}, and never '{sensible}': correct --sensible-value")
    if len({wanted, *kinds.values()}) > 2:
        raise InputError(f"{holds}: there must be two labels, '{sensible}' and one for nonsense")
    return {value: kind == wanted for value, kind in kinds.items()}


def _pairs(name: str, rows: Rows) -> Found:
    """ComVE-A, where the label is the place of the statement that is nonsense."""
    for row, item in rows:
        label = _plain(row.cells.get("nonsense"))
        texts = _texts(name, row, item, bool(label))
        if label not in ("", "0", "1"):
            raise InputError(f"{name}, {row.where}: the label '{label}' is neither 0 nor 1")
        if not label or texts[0] == texts[1]:
            yield row.where, None
            continue
        for place, text in enumerate(texts):
            group = group_key(texts[int(label)])
            yield row.where, Labelled(text, group, place != int(label), item.id)


def _questions(inputs: Inputs, rows: Rows) -> Found:
    name = inputs.table.name
    for row, item in rows:
        cells = (as_text(find(row.cells, column)).strip() for column in _ANSWERS)
        given = next(filter(None, cells), "")
        texts = _texts(name, row, item, bool(given))
        if not given:
            yield row.where, None
            continue
        try:
            choices = tuple(" ".join(choice.split()) for choice in require_choices(item.choices))
            is_key = not as_text(find(row.cells, "answer")).strip()
            answer = _answer(given, inputs.choices(row) if choices else [], is_key)
        except InputError as error:
            raise InputError(f"{name}, {row.where}: {error}") from None
        asked = find(row.cells, inputs.columns[0])  # ComVE-B's statement, not our wording of it
        group = _group(row, asked if isinstance(asked, str) else texts[0])
        yield row.where, Question(texts[0], group, choices, answer) if answer else None


def _answer(given: str, choices: list[tuple[str, str]], is_key: bool) -> str:
    """The choice that `given` spells out or gives the letter of."""
    if not choices:
        if _plain(given) not in TRUTH:
            raise InputError(f"with no choices, the answer must be yes or no, not '{given}'")
        return "yes" if TRUTH[_plain(given)] else "no"
    by_text = [text for _, text in choices if text == given]
    by_text += [text for _, text in choices if _plain(text) == _plain(given)]
    by_letter = [text for letter, text in choices if _plain(letter) == _plain(given)]
    if not (found := by_letter + by_text if is_key else by_text + by_letter):
        raise InputError(f"the answer '{given}' is not one of the choices, or the letter of one")
    return " ".join(found[0].split())


def _explained(name: str, rows: Rows) -> Found:
    for row, item in rows:
        references: list[Any] = []
        for column, cell in row.cells.items():
            if _EXPLANATION.fullmatch(column_key(column)):
                listed = as_list(cell)
                references += listed if isinstance(listed, list | tuple) else [cell]
        tidied = (unicodedata.normalize("NFC", " ".join(as_text(e).split())) for e in references)
        own = tuple(filter(None, tidied))
        texts = _texts(name, row, item, bool(own))
        yield row.where, Explained(texts[0], group_key(texts[0]), own) if own else None


def _distinct(name: str, found: Found) -> list[Example]:
    """One example for each text. Several rows may each bring explanations of it."""
    empty: list[str] = []
    repeats: list[str] = []
    conflicts: list[str] = []
    alike: dict[object, list[tuple[str, Any]]] = {}
    for where, example in found:
        if example is None:
            empty.append(where)
        else:  # a statement may be in several of ComVE-A's pairs
            context = sorted(getattr(example, "choices", ())), getattr(example, "pair", None)
            alike.setdefault((_plain(example.text), repr(context)), []).append((where, example))
    examples = []
    for (first, kept), *others in alike.values():
        if any(_label(example) != _label(kept) for _, example in others):
            conflicts += [first, *(where for where, _ in others)]
            continue
        for where, example in others:
            new = [
                each for each in getattr(example, "references", ()) if each not in kept.references
            ]
            if new:
                kept = replace(kept, references=(*kept.references, *new))
            else:
                repeats.append(where)
        examples.append(kept)
    reasons = {"an empty label": empty, "a duplicate": repeats, "conflicting labels": conflicts}
    for reason, places in reasons.items():
        if places:
            rows = f"{len(places):,} {'row' if len(places) == 1 else 'rows'}"
            listed = ", ".join(places[:5]) + (" and more" if places[5:] else "")
            log.warning("%s: skipped %s for %s (%s).", name, rows, reason, listed)
    return examples


def _label(example: Example) -> object:
    return getattr(example, "sensible", None), getattr(example, "answer", None)
