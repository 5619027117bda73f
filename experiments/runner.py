"""The queue: train each unfinished run, predict, and save its record."""

import hashlib
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import gumption
from experiments import records
from experiments.baselines.recipe import BaselineRecipe
from experiments.plan import Run
from gumption.evaluation.predictions import Row
from gumption.evaluation.run import predict
from gumption.evaluation.scoring import Dataset
from gumption.graph.catalog import open_graph
from gumption.graph.store import Graph
from gumption.storage import MANIFEST, read_manifest

log = logging.getLogger("gumption")
Outcome = tuple[dict[str, Any], dict[str, list[Row]]]


@dataclass(frozen=True)
class Setup:
    """Where records go, where models and checkpoints go, and what runs use."""

    results: Path
    work: Path
    graph: str
    device: str = "cpu"


def show_progress() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    log.setLevel(logging.INFO)


def perform(run: Run, seed: int, setup: Setup) -> None:
    """Take one run from wherever it stopped to its saved record."""
    import torch

    started, recipe = time.process_time(), run.recipe(seed)
    dataset = Dataset.load(run.data, run.split)
    graph = open_graph(setup.graph) if dataset.kind == "explainer" else None
    # Changed settings get a new folder, so that an old model is never taken for the new run's.
    identity = f"{recipe.model_dump_json(exclude_defaults=True)} {graph and graph.checksum}"
    work = setup.work / f"{run.name}-{seed}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    resumed = work.exists()
    if isinstance(recipe, BaselineRecipe):
        assert graph
        details, predicted = _baseline(recipe, dataset, graph, work, setup)
    else:
        details, predicted = _model(run, seed, dataset, work, setup)
    settings = {
        "run": run.name,
        "data": run.data,
        "split": run.split,
        "graph": graph and {"name": Path(graph.name).name, "checksum": graph.checksum},
        "recipe": recipe.model_dump(),
        **details,
        "device": setup.device,
        "threads": torch.get_num_threads(),
        "processor_minutes": None if resumed else round((time.process_time() - started) / 60, 1),
        "versions": {name: version(name) for name in ("gumption", "torch", "transformers")},
    }
    records.save(setup.results / run.name / f"seed-{seed}", settings, dataset, predicted)


def perform_apart(run: Run, seed: int, setup: Setup) -> None:
    """`perform` in a process of its own, which gives back its memory at the end."""
    with ProcessPoolExecutor(1, get_context("spawn"), show_progress) as process:
        process.submit(perform, run, seed, setup).result()


def run_queue(
    runs: Sequence[Run],
    seeds: Sequence[int],
    setup: Setup,
    perform: Callable[[Run, int, Setup], None] = perform_apart,
) -> list[str]:
    """Perform what is unfinished, a seed at a time. Returns the runs that failed."""
    failed = []
    for seed in seeds:
        for run in runs:
            if seed in records.finished(setup.results, run):
                continue
            log.info("Starting %s, seed %d.", run.name, seed)
            try:
                perform(run, seed, setup)
                log.info("Finished %s, seed %d.", run.name, seed)
            except Exception as error:  # one failure must not cost the hours that follow it
                expected = isinstance(error, gumption.GumptionError)
                log.error("%s failed: %s", run.name, error, exc_info=not expected)
                failed.append(run.name)
    return failed


def _baseline(
    recipe: BaselineRecipe, dataset: Dataset, graph: Graph, work: Path, setup: Setup
) -> Outcome:
    from experiments.baselines.model import train_baseline

    model = train_baseline(recipe, graph, work, setup.device)
    texts = model.explain([example.text for example in dataset.examples])
    rows = [{"id": str(number), "explanation": text} for number, text in enumerate(texts, 1)]
    details = {"revision": model.source.revision, "provenance": model.provenance}
    return details, {records.PREDICTIONS: rows}


def _model(run: Run, seed: int, dataset: Dataset, work: Path, setup: Setup) -> Outcome:
    out, checkpoints = work / "model", work / "model.checkpoint"
    resume = (checkpoints / "run.json").exists()
    if resume or not (out / MANIFEST).exists():
        if not resume:
            shutil.rmtree(checkpoints, ignore_errors=True)  # stopped before its first step
        graphs = [setup.graph] if dataset.kind == "explainer" else []
        settings = run.settings(seed)
        gumption.train(
            run.base, out, graphs=graphs, settings=settings, device=setup.device, resume=resume
        )
    engine = gumption.Gumption(setup.graph, out, setup.device, run.recipe(seed).precision)
    predicted = {records.PREDICTIONS: predict(dataset, engine)}
    if run.concept_counts:
        trained = engine.explainer.recipe
        for count in sorted(set(run.concept_counts) - {trained.concepts}):
            engine.explainer.recipe = trained.model_copy(update={"concepts": count})
            predicted[f"concepts-{count}"] = predict(dataset, engine)
    manifest = read_manifest(out, "model")
    return {key: manifest[key] for key in ("revision", "provenance")}, predicted
