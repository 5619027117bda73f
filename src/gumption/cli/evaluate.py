"""`evaluate` and `score`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gumption.cli.file_options import Column, LabelColumn, SensibleValue, Sheet
from gumption.cli.options import Block, Device, Facts, GraphName, Json, Models
from gumption.data.inputs import Reading
from gumption.engine import Gumption
from gumption.errors import InputError

if TYPE_CHECKING:
    from gumption.evaluation.report import Report

Data = Annotated[str, Option(help="A benchmark or a labelled file.")]
Split = Annotated[str, Option(help="A benchmark's train, dev or test.")]


def evaluate(
    data: Data,
    split: Split = "dev",
    output: Annotated[
        Path | None, Option(help="A new file for predictions: .jsonl, or .txt for one a line.")
    ] = None,
    column: Column = None,
    sheet: Sheet = None,
    label_column: LabelColumn = None,
    sensible_value: SensibleValue = None,
    as_json: Json = False,
    graph: GraphName = None,
    facts: Facts = None,
    block: Block = None,
    model: Models = None,
    device: Device = "cpu",
) -> None:
    """Run the models on labelled data and score them, or write a submission file."""
    from gumption.evaluation.predictions import require_writable, write_predictions
    from gumption.evaluation.run import evaluate_dataset
    from gumption.evaluation.scoring import Dataset

    if output:
        require_writable(output)
    dataset = Dataset.load(data, split, Reading(column, sheet, label_column, sensible_value))
    if not (dataset.is_labelled or output):
        raise InputError(f"{dataset.title} has no public labels: give --output for a submission")
    engine = Gumption(graph, model or (), device, facts=facts or (), block=block or ())
    report = evaluate_dataset(dataset, engine)
    if output:
        write_predictions(output, report.predictions, dataset.examples)
    _show(report, as_json)
    if any("error" in row for row in report.predictions):
        raise Exit(1)


def score(
    predictions: Annotated[Path, Argument(help="JSON lines, a table, or one plain line an item.")],
    data: Data,
    split: Split = "dev",
    against: Annotated[Path | None, Option(help="Other predictions, for a paired test.")] = None,
    model: Annotated[
        Path | None, Option(help="The model that made them, to check for contamination.")
    ] = None,
    top: Annotated[int | None, Option(help="Score only this many bridge concepts.")] = None,
    column: Column = None,
    sheet: Sheet = None,
    label_column: LabelColumn = None,
    sensible_value: SensibleValue = None,
    as_json: Json = False,
) -> None:
    """Score any system's predictions, with intervals and a trivial baseline."""
    from gumption.evaluation.scoring import Dataset, score_dataset

    dataset = Dataset.load(data, split, Reading(column, sheet, label_column, sensible_value))
    _show(score_dataset(predictions, dataset, against, model, top), as_json)


def _show(report: "Report", as_json: bool) -> None:
    from gumption.evaluation.text import describe_report

    print(json.dumps(report.to_dict()) if as_json else describe_report(report))
