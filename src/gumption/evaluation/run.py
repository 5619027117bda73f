"""`evaluate`: predict with our models, then score."""

from collections.abc import Sequence
from dataclasses import asdict

from gumption.data.examples import Explained, Labelled
from gumption.data.files import Reading
from gumption.engine import Gumption
from gumption.errors import InputError
from gumption.evaluation.predictions import Row
from gumption.evaluation.report import Report
from gumption.evaluation.scoring import Dataset, score_dataset
from gumption.results import Failure
from gumption.storage import PathLike


def evaluate(
    data: PathLike,
    split: str = "dev",
    engine: Gumption | None = None,
    *,
    reading: Reading | None = None,
) -> Report:
    """Score `engine`, or the shipped models, on a benchmark's split or a labelled file."""
    return evaluate_dataset(Dataset.load(data, split, reading), engine or Gumption())


def evaluate_dataset(dataset: Dataset, engine: Gumption) -> Report:
    """`evaluate`, on data that is loaded already."""
    rows = predict(dataset, engine)
    if dataset.is_labelled:
        return score_dataset(rows, dataset)
    note = f"{dataset.title} has no public labels, so nothing is scored."
    return Report(dataset.title, len(rows), {}, None, rows[0]["contamination"], (note,), None, rows)


def predict(dataset: Dataset, engine: Gumption) -> list[Row]:
    """A row for each example. Each records any contamination, so that `score` can mark it too."""
    examples = dataset.examples
    reason = dataset.contamination(engine.model_folders[dataset.kind])
    if isinstance(examples[0], Explained):
        rows = _explain(engine, [example.text for example in examples])
    elif isinstance(examples[0], Labelled):
        rows = [each.to_dict() for each in engine.check([example.text for example in examples])]
    else:
        rows = [each.to_dict() for each in engine.answer([(e.text, e.choices) for e in examples])]
    if all("error" in row for row in rows):
        raise InputError(rows[0]["error"])
    return [row | {"contamination": reason} for row in rows]


def _explain(engine: Gumption, statements: Sequence[str]) -> list[Row]:
    """Every statement is explained, so no verdict is needed, and the answerer is not loaded."""
    graph, explainer = engine.graph, engine.explainer
    rows: dict[int, Row] = {}
    sound = {}
    for number, statement in enumerate(statements, 1):
        try:
            explainer.tokens(statement)
            sound[number] = statement
        except InputError as error:
            rows[number] = Failure(str(number), f"row {number}: {error}").to_dict()
    for number, found in zip(sound, explainer.explain(list(sound.values()), graph), strict=True):
        rows[number] = {"id": str(number), "statement": sound[number], "graph": graph.name}
        rows[number] |= asdict(found)
    return [rows[number] for number in sorted(rows)]
