"""`train`: from a recipe and data to a saved model."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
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
from gumption.data.examples import (
    Example,
    Explained,
    Labelled,
    fingerprint,
    hold_out,
    require_both_labels,
)
from gumption.data.files import Reading, load_examples
from gumption.errors import InputError, StorageError
from gumption.explainer.model import Explainer
from gumption.explainer.recipe import ExplainerRecipe
from gumption.graph.catalog import open_graph
from gumption.storage import ASSETS, PathLike, is_taken
from gumption.training.answerer import AnswererTraining
from gumption.training.explainer import ExplainerTraining, training_vocabulary
from gumption.training.loop import Figures, Stage, fit
from gumption.training.recipes import load_recipe
from gumption.training.team import Team
from gumption.training.thresholds import refit

log = logging.getLogger("gumption")
Datasets = Sequence[Sequence[Example]]


def train(
    recipe: PathLike,
    out: PathLike,
    *,
    data: Sequence[PathLike] | PathLike = (),
    reading: Reading | None = None,
    graphs: Sequence[PathLike] | PathLike = (),
    model: PathLike | None = None,
    fresh: bool = False,
    thresholds_only: bool = False,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
    resume: bool = False,
) -> Figures:
    """Train by a named recipe or a TOML file, and keep the best model in the folder `out`.

    `data` and `settings` replace the recipe's own. Training goes on from `model` or, given `data`
    and a shipped model's recipe, from that model, unless `fresh`. Returns the best model's figures
    on the held-out slice, and the starting model's with "before: " in front.
    """
    name, out = os.fspath(recipe), Path(out).resolve()
    changes = dict(settings or {}) | ({"data": _names(data)} if data else {})
    start = _starting_model(name, changes, model, fresh)
    chosen = load_recipe(name, changes, further=start is not None)
    work = out.with_name(f"{out.name}.checkpoint")
    if resume and not (work / "run.json").exists():
        raise InputError(f"there is nothing to resume: {work} holds no unfinished run")
    if not resume and is_taken(work):
        raise InputError(f"{work} holds an unfinished run: resume it, or delete that folder")
    if not resume and is_taken(out):
        raise InputError(f"{out} is in use: choose a new or empty folder for the model")

    datasets = [load_examples(each, "train", reading) for each in chosen.data]
    how = {"reading": asdict(reading)} if reading and reading != Reading() else {}
    used: list[dict[str, Any]] = [
        {"name": Path(each).name, "checksum": fingerprint(examples), **how}
        for each, examples in zip(chosen.data, datasets, strict=True)
    ]
    if thresholds_only:
        return _compared(*refit(chosen, datasets, used, start, out, device))
    team = Team(find_device(device))
    torch.manual_seed(chosen.seed)
    kept, held = _split(chosen, datasets)
    if isinstance(chosen, ExplainerRecipe):
        plan = _explainer(chosen, kept, held, _names(graphs), team.device, start)
    else:
        assert isinstance(chosen, AnswererRecipe)
        plan = _answerer(chosen, kept, held, team.device, start)
    trained = plan.model
    trained.provenance["data"] = [*trained.provenance.get("data", ()), *used]
    revision = {"revision": trained.backbone.source.revision}
    team.wait()  # no process may write while another still looks for what is in use
    if team.leads or resume:
        _claim(work, chosen.model_dump() | trained.provenance | revision, resume)
    before: Figures = {}
    if start:
        trained.eval()
        with torch.no_grad():
            before = plan.measure()[1]
    for stage in plan.stages:
        figures = fit(trained, stage, work, out if stage is plan.stages[-1] else None)
    team.wait()
    if team.leads:
        shutil.rmtree(work)
    return _compared(before, figures)


@dataclass(frozen=True)
class _Plan:
    model: Model[Any]
    stages: list[Stage]
    measure: Callable[[], tuple[float, Figures]]  # validates the model, and changes nothing


def _compared(before: Figures, after: Figures) -> Figures:
    return {f"before: {name}": value for name, value in before.items()} | after


def _starting_model(
    recipe: str, changes: Mapping[str, Any], model: PathLike | None, fresh: bool
) -> Path | None:
    if model is not None and fresh:
        raise InputError("a fresh run starts from no model: leave out one or the other")
    if model is not None:
        return Path(model)
    shipped = recipe in ("explainer", "answerer") and "backbone" not in changes
    return ASSETS / recipe if shipped and "data" in changes and not fresh else None


def _names(paths: Sequence[PathLike] | PathLike) -> list[str]:
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _split(recipe: Recipe, datasets: Datasets) -> tuple[Datasets, Datasets]:
    for name, examples in zip(recipe.data, datasets, strict=True):
        if isinstance(examples[0], Explained) != isinstance(recipe, ExplainerRecipe):
            raise InputError(f"{name} is not data that an {recipe.kind} can be trained on")
    kept, held = hold_out(datasets, recipe.held_out)
    if not all(kept):
        raise InputError("too few different examples are left to train on after holding some out")
    require_both_labels(kept, "trained on")
    require_both_labels(held, "held out")
    return kept, held


def _explainer(
    recipe: ExplainerRecipe,
    kept: Datasets,
    held: Datasets,
    graph_names: Sequence[str],
    device: torch.device,
    start: Path | None,
) -> _Plan:
    graphs = [open_graph(name) for name in graph_names] or [open_graph()]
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
    training = ExplainerTraining(model, train, rest, graphs)
    return _Plan(model, training.stages(fresh=not start), training.validate)


def _answerer(
    recipe: AnswererRecipe, kept: Datasets, held: Datasets, device: torch.device, start: Path | None
) -> _Plan:
    seeds = read_seeds(recipe.seeds)
    learned = Answerer.FORMAT.open(start)["learned"] if start else {"seeds": seeds}
    if recipe.seeds and learned["seeds"] != seeds:
        raise InputError(f"the model in {start} has other skill seeds; for new ones, train afresh")
    model = Answerer(recipe, Source.resolve(recipe.backbone), device, learned)
    model.provenance["seeds"] = hashlib.sha256(repr(seeds).encode()).hexdigest()
    if start:
        model.continue_from(start)
        labelled = any(isinstance(own[0], Labelled) for own in kept)
        if recipe.tune_shared and not labelled and model.learned.pop("calibration", None):
            log.warning("With no labelled statements to refit verdicts on, this model won't check.")
    training = AnswererTraining(model, kept, held)
    return _Plan(model, training.stages(fresh=not start), partial(training.validate, refit=False))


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
