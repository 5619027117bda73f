"""`train`: from a recipe and data to a saved model."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch

from gumption.answerer.model import Answerer
from gumption.answerer.recipe import AnswererRecipe
from gumption.answerer.seeds import read_seeds
from gumption.backbone.hub import Source
from gumption.backbone.load import find_device
from gumption.backbone.model import Model
from gumption.backbone.recipe import Recipe
from gumption.data.examples import Example, Explained, Labelled, fingerprint, hold_out
from gumption.data.files import load_examples
from gumption.engine import PathLike
from gumption.errors import InputError, StorageError
from gumption.explainer.model import Explainer
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph.catalog import open_graph
from gumption.storage import is_taken
from gumption.training.answerer import AnswererTraining
from gumption.training.explainer import ExplainerTraining, training_vocabulary
from gumption.training.loop import Figures, Stage, fit
from gumption.training.recipes import load_recipe

log = logging.getLogger("gumption")
Datasets = Sequence[Sequence[Example]]


def train(
    recipe: PathLike,
    out: PathLike,
    *,
    data: Sequence[PathLike] | PathLike = (),
    graphs: Sequence[PathLike] | PathLike = (),
    model: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
    resume: bool = False,
) -> Figures:
    """Train by a named recipe or a TOML file, and keep the best model in the folder `out`.

    `data` and `settings` replace the recipe's own. Training starts from the weights of `model`,
    if one is given. Returns the best model's figures on the held-out slice.
    """
    changes = dict(settings or {}) | ({"data": _names(data)} if data else {})
    chosen, out = load_recipe(os.fspath(recipe), changes), Path(out).resolve()
    work = out.with_name(f"{out.name}.checkpoint")
    if resume and not (work / "run.json").exists():
        raise InputError(f"there is nothing to resume: {work} holds no unfinished run")
    if not resume and is_taken(work):
        raise InputError(f"{work} holds an unfinished run: resume it, or delete that folder")
    if not resume and is_taken(out):
        raise InputError(f"{out} is in use: choose a new or empty folder for the model")

    datasets = [load_examples(name, "train") for name in chosen.data]
    torch.manual_seed(chosen.seed)
    kept, held = _split(chosen, datasets)
    start = None if model is None else Path(model)
    if isinstance(chosen, ExplainerRecipe):
        trained, stages = _explainer(chosen, kept, held, _names(graphs), find_device(device), start)
    else:
        assert isinstance(chosen, AnswererRecipe)
        trained, stages = _answerer(chosen, kept, held, find_device(device), start)
    trained.provenance["data"] = [
        {"name": Path(name).name, "checksum": fingerprint(examples)}
        for name, examples in zip(chosen.data, datasets, strict=True)
    ]
    revision = {"revision": trained.backbone.source.revision}
    _claim(work, chosen.model_dump() | trained.provenance | revision, resume)
    for stage in stages:
        figures = fit(trained, stage, work, out if stage is stages[-1] else None)
    shutil.rmtree(work)
    return figures


def _names(paths: Sequence[PathLike] | PathLike) -> list[str]:
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _split(recipe: Recipe, datasets: Datasets) -> tuple[Datasets, Datasets]:
    for name, examples in zip(recipe.data, datasets, strict=True):
        if isinstance(examples[0], Explained) != isinstance(recipe, ExplainerRecipe):
            raise InputError(f"{name} is not data that an {recipe.kind} can be trained on")
    kept, held = hold_out(datasets, recipe.held_out)
    if not all(kept):
        raise InputError("too few different examples are left to train on after holding some out")
    for part, where in ((kept, "trained on"), (held, "held out")):
        labels = {e.sensible for own in part for e in own if isinstance(e, Labelled)}
        if len(labels) == 1:
            missing = "nonsense" if labels.pop() else "sensible"
            raise InputError(f"no {missing} statement would be {where}: add more of them")
    return kept, held


def _explainer(
    recipe: ExplainerRecipe,
    kept: Datasets,
    held: Datasets,
    graph_names: Sequence[str],
    device: torch.device,
    start: Path | None,
) -> tuple[Model[Any], list[Stage]]:
    graphs = [open_graph(name) for name in graph_names or ["starter"]]
    train, rest = ([cast("Explained", e) for own in part for e in own] for part in (kept, held))
    learned = {}
    if recipe.vocabulary == "train":
        learned["vocabulary"] = training_vocabulary(train + rest, graphs)
    model = Explainer(recipe, Source.resolve(recipe.backbone), device, learned)
    model.provenance["graphs"] = [
        {"name": Path(graph.name).name, "checksum": graph.checksum} for graph in graphs
    ]
    if start:
        model.continue_from(start)
    return model, ExplainerTraining(model, train, rest, graphs).stages(fresh=not start)


def _answerer(
    recipe: AnswererRecipe, kept: Datasets, held: Datasets, device: torch.device, start: Path | None
) -> tuple[Model[Any], list[Stage]]:
    seeds = read_seeds(recipe.seeds)
    learned = Answerer.FORMAT.open(start)["learned"] if start else {"seeds": seeds}
    if recipe.seeds and learned["seeds"] != seeds:
        raise InputError(f"the model in {start} has other skill seeds; new ones need a new model")
    model = Answerer(recipe, Source.resolve(recipe.backbone), device, learned)
    model.provenance["seeds"] = hashlib.sha256(repr(seeds).encode()).hexdigest()
    if start:
        model.continue_from(start)
        labelled = any(isinstance(own[0], Labelled) for own in kept)
        if model.learned.pop("calibration", None) and not labelled:
            log.warning("With no labelled statements to refit verdicts on, this model won't check.")
    return model, AnswererTraining(model, kept, held).stages(fresh=not start)


def _claim(work: Path, run: dict[str, Any], resume: bool) -> None:
    """Record what this run is, or make sure that it is the one recorded."""
    record = work / "run.json"
    if not resume:
        work.mkdir(parents=True, exist_ok=True)
        record.with_suffix(".draft").write_text(json.dumps(run), encoding="utf-8")
        record.with_suffix(".draft").replace(record)
        return
    try:
        before = json.loads(record.read_bytes())
    except ValueError as error:
        raise StorageError(f"{record} is damaged: {error}") from error
    if changed := sorted(key for key in {*run, *before} if run.get(key) != before.get(key)):
        raise InputError(f"cannot resume: the run in {work} had different {', '.join(changed)}")
