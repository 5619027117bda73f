"""`judge sheet` and `judge tally`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from gumption.cli.evaluate import Split
from gumption.cli.file_options import Column, Sheet
from gumption.cli.options import Json
from gumption.data.inputs import Reading

app = Typer(no_args_is_help=True, help="Have people compare two systems' explanations.")


@app.command("sheet")
def write(
    first: Annotated[Path, Argument(metavar="A", help="One system's predictions.")],
    second: Annotated[Path, Argument(metavar="B", help="The other's.")],
    output: Annotated[Path, Option(help="A new .xlsx, .csv or .tsv file.")],
    data: Annotated[str | None, Option(help="The data, if A and B lack the statements.")] = None,
    split: Split = "dev",
    column: Column = None,
    sheet: Sheet = None,
    items: Annotated[int, Option(help="How many statements to draw.")] = 100,
    seed: Annotated[int, Option(help="Another seed draws another sheet.")] = 0,
) -> None:
    """Write a blind, shuffled sheet, and its key."""
    from gumption.evaluation.scoring import Dataset
    from gumption.evaluation.sheets import write_sheet

    dataset = Dataset.load(data, split, Reading(column, sheet)) if data else None
    count, key = write_sheet(first, second, output, dataset, items, seed)
    print(f"Wrote {count} items to {output}. Keep {key} from the judges.", file=sys.stderr)


@app.command()
def tally(
    sheets: Annotated[list[Path], Argument(metavar="FILE...", help="Each judge's filled sheet.")],
    key: Annotated[Path | None, Option(help="The key, if it is not beside the sheets.")] = None,
    as_json: Json = False,
) -> None:
    """Read filled sheets into win and lose rates, a sign test, kappa and error types."""
    from gumption.evaluation.tally import tally as count
    from gumption.evaluation.text import describe_tally

    found = count(sheets, key)
    print(json.dumps(asdict(found)) if as_json else describe_tally(found))
