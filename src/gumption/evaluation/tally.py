"""Filled sheets, read into the figures of Tables 3 and 4 of Ji et al. 2020."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from gumption.errors import InputError
from gumption.evaluation.sheets import CRITERIA, ERRORS, KEY_SUFFIX, find_key
from gumption.tables import as_text, column_key, read_table

Sheet = dict[str, dict[str, str]]  # each item's filled cells
Votes = Counter[str]  # of "win", "tie" and "lose", for the first system
_VOTES = {"1": "1", "2": "2", "tie": "tie", "t": "tie", "same": "tie", "equal": "tie"}
_COLUMNS = (*CRITERIA, "errorin1", "errorin2")


@dataclass(frozen=True)
class Preference:
    """Percentages of the votes, for the first system. `kappa` is None where it is undefined.

    The sign test counts items, not votes: several judges of one item are not independent.
    """

    votes: int
    blank: int
    win: float
    tie: float
    lose: float
    items_won: int
    items_lost: int
    p: float
    kappa: float | None


@dataclass(frozen=True)
class Errors:
    """Each type's percentage of the `failed` items: those that a system lost on reasonability."""

    system: str
    failed: int
    types: dict[str, float]


@dataclass(frozen=True)
class Tally:
    """What some judges made of two systems."""

    systems: tuple[str, ...]
    judges: int
    criteria: dict[str, Preference]
    errors: tuple[Errors, ...]


def tally(paths: Sequence[Path], key: Path | None = None) -> Tally:
    """Read one filled sheet for each judge. The key is looked for beside them, and here."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a sheet is given twice: give one file for each judge")
    sheets = list(map(_read_sheet, paths))
    folders = dict.fromkeys([*(path.parent for path in paths), Path()])
    keys = [key] if key else [k for folder in folders for k in folder.glob(f"*{KEY_SUFFIX}")]
    record = find_key(next(iter(sheets[0])), keys)
    sides = {item: str(own["first_system_is"]) for item, own in record["items"].items()}
    for path, sheet in zip(paths, sheets, strict=True):
        if stray := next((item for item in sheet if item not in sides), None):
            raise InputError(f"{path}: the item '{stray}' is not of the same sheet as the first")
    votes = {criterion: _votes(sheets, sides, criterion) for criterion in CRITERIA}
    criteria = {
        name: _preference(list(own.values()), len(sheets))
        for name, own in votes.items()
        if any(own.values())
    }
    if not criteria:
        raise InputError(f"no vote is filled in: write 1, 2 or tie under {', '.join(CRITERIA)}")
    margins = {item: own["win"] - own["lose"] for item, own in votes["reasonability"].items()}
    failed = (
        {item: sides[item] for item in sides if margins[item] < 0},
        {item: str(3 - int(sides[item])) for item in sides if margins[item] > 0},
    )
    errors = (_errors(*each, sheets) for each in zip(record["systems"], failed, strict=True))
    return Tally(tuple(record["systems"]), len(sheets), criteria, tuple(errors))


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. Ties are left out."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def fleiss_kappa(votes: Sequence[Votes]) -> float | None:
    """Fleiss' kappa over the items with two votes or more. It needs two different votes."""
    shared = [own for own in votes if own.total() > 1]
    totals = sum(shared, Counter[str]())
    if len(totals) < 2:
        return None
    observed = fmean(
        sum(math.comb(count, 2) for count in own.values()) / math.comb(own.total(), 2)
        for own in shared
    )
    by_chance = sum((count / totals.total()) ** 2 for count in totals.values())
    return (observed - by_chance) / (1 - by_chance)


def _read_sheet(path: Path) -> Sheet:
    table = read_table(path, lambda header: column_key(header) == "item", "statement")
    columns = {}
    for name in ("item", *_COLUMNS):
        found = [each for each in table.columns if column_key(each.partition("(")[0]) == name]
        if len(found) == 1:
            columns[name] = found[0]
        elif found or name in ("item", *CRITERIA):
            raise InputError(f"{path} needs one column '{name}', as `judge sheet` writes it")
    sheet: Sheet = {}
    for row in table.rows:
        if row.fault:
            raise InputError(f"{path}, {row.fault}")
        cells = {n: as_text(row.cells.get(column)).strip().lower() for n, column in columns.items()}
        item, where = cells.pop("item"), f"{path}, {row.where}"
        if item in sheet or (not item and any(cells.values())):
            raise InputError(f"{where}: its item is {'listed twice' if item else 'missing'}")
        if item:
            sheet[item] = {n: _answer(where, n, cell) for n, cell in cells.items() if cell}
    if not sheet:
        raise InputError(f"{path} has no items")
    return sheet


def _answer(where: str, column: str, cell: str) -> str:
    if column in CRITERIA:
        if vote := _VOTES.get(re.sub(r"[.,]0*$", "", cell)):
            return vote
        raise InputError(f"{where}: '{cell}' under {column} is not 1, 2 or tie")
    named = set(re.findall(r"[^\W_]+", cell)) - {"none", "and"}
    if not named <= set(ERRORS):
        raise InputError(f"{where}: the error '{cell}' is none of {', '.join(ERRORS)}")
    return " ".join(named)


def _votes(sheets: Sequence[Sheet], sides: Mapping[str, str], criterion: str) -> dict[str, Votes]:
    return {
        item: Counter(
            {"tie": "tie", side: "win"}.get(vote, "lose")
            for sheet in sheets
            if (vote := sheet.get(item, {}).get(criterion))
        )
        for item, side in sides.items()
    }


def _preference(votes: Sequence[Votes], judges: int) -> Preference:
    totals = sum(votes, Counter[str]())
    won = sum(own["win"] > own["lose"] for own in votes)
    lost = sum(own["win"] < own["lose"] for own in votes)
    count = totals.total()
    win, tie, lose = (100 * totals[outcome] / count for outcome in ("win", "tie", "lose"))
    blank, p = judges * len(votes) - count, sign_test(won, lost)
    return Preference(count, blank, win, tie, lose, won, lost, p, fleiss_kappa(votes))


def _errors(system: str, failed: Mapping[str, str], sheets: Sequence[Sheet]) -> Errors:
    """An item has a type if at least half of the judges who gave it any gave it that one."""
    counts = dict.fromkeys(ERRORS, 0)
    for item, side in failed.items():
        given = [own for sheet in sheets if (own := sheet.get(item, {}).get(f"errorin{side}"))]
        for error in ERRORS if given else ():
            counts[error] += 2 * sum(error in own for own in given) >= len(given)
    types = {error: 100 * count / max(1, len(failed)) for error, count in counts.items()}
    return Errors(system, len(failed), types)
