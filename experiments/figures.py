"""Our figures, scored afresh from the saved predictions and averaged over seeds."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from experiments import records
from experiments.plan import Run
from gumption.evaluation import tasks
from gumption.evaluation.intervals import Difference, Figure, compare, estimate
from gumption.evaluation.measures import average
from gumption.evaluation.scoring import Dataset


class Figures:
    """What a folder of results shows. A run with no result has no figures."""

    def __init__(self, folder: Path, runs: Sequence[Run]) -> None:
        self.folder, self.runs = folder, {run.name: run for run in runs}
        self.seeds = {run.name: records.finished(folder, run) for run in runs}
        self._dataset, self._measure = cache(Dataset.load), cache(self._measure_file)

    def of(
        self, name: str, file: str = records.PREDICTIONS, seeds: Sequence[int] = ()
    ) -> dict[str, Figure]:
        """The mean over `seeds`, or over all that are finished."""
        return estimate(self._averaged(name, file, seeds or list(self.seeds[name])))

    def gain(self, name: str, over: str) -> dict[str, Difference]:
        """One run less another, over the seeds that both have."""
        seeds = self.shared_seeds(name, over)
        return compare(*(self._averaged(n, records.PREDICTIONS, seeds) for n in (name, over)))

    def shared_seeds(self, *names: str) -> list[int]:
        """The seeds that all these runs have finished."""
        return sorted(set.intersection(*(set(self.seeds[name]) for name in names)))

    def trivial(self, name: str) -> dict[str, Figure]:
        """Copying, or the majority answer, on a run's data."""
        run = self.runs[name]
        return estimate(tasks.baseline(self._dataset(run.data, run.split).examples)[1])

    def saved(self, name: str, file: str) -> list[dict[str, Any]]:
        """Each finished seed's settings.json or scores.json."""
        return [records.read_record(own / file) or {} for own in self.seeds[name].values()]

    def _averaged(self, name: str, file: str, seeds: Sequence[int]) -> tasks.Measures:
        each = [self._measure(name, self.seeds[name][seed] / f"{file}.jsonl") for seed in seeds]
        shared = [key for key in each[0] if all(key in own for own in each)] if each else []
        return {key: average([own[key] for own in each]) for key in shared}

    def _measure_file(self, name: str, path: Path) -> tasks.Measures:
        dataset = self._dataset(self.runs[name].data, self.runs[name].split)
        return tasks.measure(dataset.examples, dataset.read(path))
