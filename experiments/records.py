"""What a run leaves behind: its settings, scores and predictions, with none of its inputs."""

import json
import shutil
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.plan import Run
from gumption.data.examples import Question
from gumption.errors import StorageError
from gumption.evaluation.predictions import Row, write_predictions
from gumption.evaluation.scoring import Dataset, score_dataset

FORMAT = 1
PREDICTIONS = "predictions"


def read_record(path: Path) -> dict[str, Any] | None:
    """A JSON record, or None if there is none."""
    if not path.exists():
        return None
    try:
        record = dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise StorageError(f"{path} is damaged: {error}") from error
    if record["format"] > FORMAT:
        raise StorageError(f"{path} has format {record['format']}: upgrade Gumption")
    return record


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format": FORMAT, **record}, indent=1) + "\n", encoding="utf-8")


def finished(results: Path, run: Run) -> dict[int, Path]:
    """The folder of each seed that was run with the settings that `run` has now."""
    found = {}
    for folder in (results / run.name).glob("seed-*"):
        if record := read_record(folder / "settings.json"):
            recipe = record["recipe"]
            wanted = run.recipe(recipe["seed"]).model_dump()
            # A setting that was added since does not outdate a run.
            if all(recipe.get(key, value) == value for key, value in wanted.items()):
                found[recipe["seed"]] = folder
    return dict(sorted(found.items()))


def save(
    folder: Path, settings: Mapping[str, Any], dataset: Dataset, predicted: Mapping[str, list[Row]]
) -> None:
    """Write a run's folder, which appears only once it is whole. Each file is scored as saved."""
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    scores = {}
    for name, rows in predicted.items():
        path = draft / f"{name}.jsonl"
        write_predictions(path, _without_inputs(rows, dataset.examples), dataset.examples)
        scores[path.name] = score_dataset(path, dataset).to_dict()
    write_record(draft / "scores.json", scores)
    write_record(draft / "settings.json", settings)
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


def _without_inputs(rows: Sequence[Row], examples: Sequence[Any]) -> list[Row]:
    """A choice is part of its question, so it goes by its letter. A path is part of the graph."""
    kept = []
    for row, example in zip(rows, examples, strict=True):
        fields = ("id", "explanation", "answer", "error", "contamination")
        own = {key: row[key] for key in fields if row.get(key) is not None}
        if "answer" in own and isinstance(example, Question) and example.choices:
            own["answer"] = string.ascii_uppercase[example.choices.index(own["answer"])]
        if "bridge_concepts" in row:
            own["bridge_concepts"] = [each["concept"] for each in row["bridge_concepts"]]
        kept.append(own)
    return kept
