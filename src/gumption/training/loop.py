"""The one training loop, on Accelerate."""

import json
import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from gumption.backbone.memory import keep_freed_memory
from gumption.backbone.model import Model
from gumption.errors import InputError, StorageError
from gumption.training.team import Team

log = logging.getLogger("gumption")
Figures = dict[str, float]


@dataclass(frozen=True)
class Stage:
    """Some training. `loss` is a mean over any part of a batch.

    It must depend only on that part, the weights and torch's generator.
    """

    name: str
    batches: Sequence[Sequence[Any]]
    groups: Sequence[tuple[Sequence[nn.Parameter], float]]  # each with its learning rate
    loss: Callable[[Sequence[Any]], Tensor]
    validate: Callable[[], tuple[float, Figures]]  # a score to maximise, and figures to report

    @property
    def steps(self) -> int:
        return len(self.batches)


@dataclass
class _Progress:
    step: int = 0
    best_score: float = -math.inf
    best_figures: Figures = field(default_factory=dict)
    best_learned: dict[str, Any] = field(default_factory=dict)


class Stepper:
    """Takes a stage's steps with AdamW. Each group of weights is clipped by itself."""

    def __init__(self, model: Model[Any], stage: Stage) -> None:
        self._model, self._stage = model, stage
        keep_freed_memory()
        self.team = Team(model.device)
        self._accelerator = self.team.accelerator
        groups = [{"params": list(own), "peak": rate} for own, rate in stage.groups if own]
        adamw = torch.optim.AdamW(groups, weight_decay=model.recipe.weight_decay, fused=True)
        self.optimizer: torch.optim.Optimizer = self._accelerator.prepare(adamw)

    def step(self, number: int) -> float:
        """Update the weights, and return the loss."""
        model, recipe, team = self._model, self._model.recipe, self.team
        # Seeding each step makes a resumed run draw what an unbroken one would.
        torch.manual_seed(recipe.seed * 1_000_003 + number * team.size + team.rank)
        model.train()
        batch, loss = self._stage.batches[number], torch.zeros(())
        if part := team.share(batch):
            # This casts nothing itself. It lets a backbone's passes share their weights' casts.
            with torch.autocast(model.device.type, enabled=False):
                loss = self._stage.loss(part) * (len(part) / len(batch))
        if not math.isfinite(total := team.total(loss.item())):
            raise InputError(f"the loss is {total} at step {number}: lower the learning rate")
        if loss.requires_grad:
            self._accelerator.backward(loss)
        team.sum_gradients([weight for own, _ in self._stage.groups for weight in own])
        share = _rate_share(number, self._stage.steps, recipe.warmup, recipe.decay)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * share
            self._accelerator.clip_grad_norm_(group["params"], recipe.max_gradient_norm)
        self.optimizer.step()
        model.zero_grad()
        return total


def fit(model: Model[Any], stage: Stage, work: Path, out: Path | None) -> Figures:
    """Run a stage, or go on from its checkpoint in `work`, and leave `model` at its best.

    Each new best model is saved to `out`. Returns the best validation figures.
    """
    recipe, stepper = model.recipe, Stepper(model, stage)
    leads = stepper.team.leads
    checkpoint = work / f"{stage.name}.safetensors"
    state, best = _Progress(), dict[str, Tensor]()
    if checkpoint.exists():
        state, best = _restore(checkpoint, model, stepper.optimizer)
    stepper.team.wait()
    times = recipe.validations if out else 1  # only the last stage has a best model to look for
    validated = {math.ceil(stage.steps * (n + 1) / times) for n in range(times)}

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not leads) as bar:
        task = bar.add_task(stage.name, total=stage.steps, completed=state.step)
        while state.step < stage.steps:
            loss = stepper.step(state.step)
            state.step += 1
            bar.update(task, advance=1, description=f"{stage.name}, loss {loss:.3f}")
            if state.step in validated and _validate(model, stage, state, leads):
                best = {name: value.clone() for name, value in model.weights().items()}
                if out and leads:
                    model.save(out)
            if leads and (state.step in validated or state.step % recipe.checkpoint_every == 0):
                _save(checkpoint, model, stepper.optimizer, state, best)
    model.set_weights(best, checkpoint)
    model.learned = state.best_learned
    model.eval()
    return state.best_figures


def _rate_share(step: int, steps: int, warmup: float, decay: bool) -> float:
    rising = int(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    return (steps - step) / (steps - rising) if decay else 1.0


def _validate(model: Model[Any], stage: Stage, state: _Progress, leads: bool) -> bool:
    """Whether the model is the best so far."""
    model.eval()
    with torch.no_grad():
        score, figures = stage.validate()
    listed = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
    if leads:
        log.info("%s, step %d of %d, held out: %s", stage.name, state.step, stage.steps, listed)
    if score < state.best_score:
        return False
    state.best_score, state.best_figures, state.best_learned = score, figures, dict(model.learned)
    model.provenance |= {"step": state.step, "held_out": figures}
    return True


def _save(
    path: Path,
    model: Model[Any],
    optimizer: torch.optim.Optimizer,
    state: _Progress,
    best: dict[str, Tensor],
) -> None:
    parts = {"now": model.weights(), "best": best, **optimizer.state_dict()["state"]}
    tensors = {
        f"{part}:{name}": t.contiguous() for part in parts for name, t in parts[part].items()
    }
    draft = path.with_suffix(".draft")
    save_file(tensors, draft, {"progress": json.dumps(asdict(state))})
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(path)


def _restore(
    path: Path, model: Model[Any], optimizer: torch.optim.Optimizer
) -> tuple[_Progress, dict[str, Tensor]]:
    parts: dict[str, dict[str, Tensor]] = {"best": {}}
    try:
        with safe_open(path, "pt") as file:
            state = _Progress(**json.loads(file.metadata()["progress"]))
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition(":")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise StorageError(f"the checkpoint {path} is damaged: {error}") from error
    model.set_weights(parts.pop("now"), path)
    best = parts.pop("best")
    moments = {int(index): values for index, values in parts.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return state, best
