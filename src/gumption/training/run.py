"""`train`: from a recipe and data to a saved model."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch

from gumption.backbone.hub import Source
from gumption.backbone.load import find_device
from gumption.backbone.model import Model
from gumption.backbone.recipe import Recipe
from gumption.data.examples import Example, Explained, fingerprint, hold_out
from gumption.data.files import load_examples
from gumption.errors import InputError
from gumption.explainer.model import Explainer
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph.catalog import open_graph
from gumption.storage import is_taken
from gumption.training.explainer import ExplainerTraining, training_vocabulary
from gumption.training.loop import Figures, Stage, fit
from gumption.training.recipes import load_recipe

PathLike = str | os.PathLike[str]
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
    trained, stages = _prepare(chosen, datasets, _names(graphs), find_device(device))
    trained.provenance["data"] = [
        {"name": Path(name).name, "checksum": fingerprint(examples)}
        for name, examples in zip(chosen.data, datasets, strict=True)
    ]
    if model is not None:
        trained.continue_from(Path(model))
    _claim(work, {**chosen.model_dump(), **trained.provenance}, resume)
    for stage in stages:
        figures = fit(trained, stage, work, out if stage is stages[-1] else None)
    shutil.rmtree(work)
    return figures


def _names(paths: Sequence[PathLike] | PathLike) -> list[str]:
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _prepare(
    recipe: Recipe, datasets: Datasets, graph_names: Sequence[str], device: torch.device
) -> tuple[Model[Any], list[Stage]]:
    for name, examples in zip(recipe.data, datasets, strict=True):
        if isinstance(examples[0], Explained) != isinstance(recipe, ExplainerRecipe):
            raise InputError(f"{name} is not data that an {recipe.kind} can be trained on")
    kept, held = hold_out(datasets, recipe.held_out)
    if not all(kept):
        raise InputError("too few different examples are left to train on after holding some out")
    assert isinstance(recipe, ExplainerRecipe)
    graphs = [open_graph(name) for name in graph_names or [None]]
    train, rest = ([cast("Explained", e) for own in part for e in own] for part in (kept, held))
    learned = {}
    if recipe.vocabulary == "train":
        learned["vocabulary"] = training_vocabulary(train + rest, graphs)
    explainer = Explainer(recipe, Source.resolve(recipe.backbone), device, learned)
    explainer.provenance["graphs"] = [
        {"name": Path(graph.name).name, "checksum": graph.checksum} for graph in graphs
    ]
    return explainer, ExplainerTraining(explainer, train, rest, graphs).stages()


def _claim(work: Path, run: dict[str, Any], resume: bool) -> None:
    """Record what this run is, or make sure that it is the one recorded."""
    record = work / "run.json"
    if not resume:
        work.mkdir(parents=True, exist_ok=True)
        record.with_suffix(".draft").write_text(json.dumps(run), encoding="utf-8")
        record.with_suffix(".draft").replace(record)
        return
    before = json.loads(record.read_bytes())
    if changed := sorted(key for key in {*run, *before} if run.get(key) != before.get(key)):
        raise InputError(f"cannot resume: the run in {work} had different {', '.join(changed)}")
