"""Batches run on Ray Data. Files stay on the machine that starts the job."""

import json
import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from gumption.data.inputs import Item
from gumption.engine import Gumption
from gumption.errors import GumptionError, SetupError
from gumption.jobs.batches import size
from gumption.jobs.tasks import Task
from gumption.results import Result

_CPUS = 4  # for each worker, where the machines have so many
# Ray holds one window of the file at a time.
_WINDOW_BATCHES, _WINDOW_CHARACTERS = 512, 32_000_000


class Worker:
    """Loads the models once, and runs the same task as a local job."""

    def __init__(
        self, task: Task, make_engine: Callable[[], Gumption], expected: dict[str, Any], folder: str
    ) -> None:
        self._task, self._make_engine, self._expected = task, make_engine, expected
        self._engine: Gumption | None = None
        with suppress(OSError):  # so that relative paths mean the same on a shared disk
            os.chdir(folder)

    def __call__(self, block: dict[str, Any]) -> dict[str, list[str]]:
        return {"reply": [json.dumps(self._reply(batch)) for batch in block["batch"]]}

    def _reply(self, batch: str) -> dict[str, Any]:
        try:
            if self._engine is None:
                engine = self._make_engine()
                if self._task.depends_on(engine) != self._expected:
                    raise SetupError("its model or graph differs from this machine's")
                self._engine = engine
            results = self._task.run(self._engine, [Item(**item) for item in json.loads(batch)])
        except GumptionError as error:
            return {"error": f"a Ray worker on {socket.gethostname()} cannot run the job: {error}"}
        return {"results": [result.to_dict() for result in results]}


def on_ray(
    address: str, task: Task, make_engine: Callable[[], Gumption], batches: Iterator[list[Item]]
) -> Iterator[list[Result]]:
    """Each batch's results, in order. Ray runs a batch again if its worker dies."""
    engine = make_engine()
    arguments = task, make_engine, task.depends_on(engine), os.getcwd()  # noqa: PTH109
    with _joined(address) as ray:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        for first in batches:
            window = _window(chain([first], batches))
            replies = ray.data.from_items(window, override_num_blocks=len(window)).map_batches(
                Worker, fn_constructor_args=arguments, batch_size=None,
                **_resources(ray, len(window), engine._device.startswith("cuda")),
            )  # fmt: skip
            for block in replies.iter_batches(batch_size=None, prefetch_batches=0):
                for reply in map(json.loads, block["reply"]):
                    if "error" in reply:
                        raise SetupError(reply["error"])
                    yield list(map(task.restore, reply["results"]))


def _window(batches: Iterator[list[Item]]) -> list[dict[str, str]]:
    window, characters = [], 0
    for batch in batches:
        window.append({"batch": json.dumps(list(map(asdict, batch)))})
        characters += sum(map(size, batch))
        if len(window) >= _WINDOW_BATCHES or characters > _WINDOW_CHARACTERS:
            break
    return window


def _resources(ray: Any, batches: int, on_gpu: bool) -> dict[str, Any]:
    """Enough workers to fill the cluster as it is now: one a GPU, or one for every few CPUs."""
    kind = "GPU" if on_gpu else "CPU"
    counts = [int(node["Resources"].get(kind, 0)) for node in ray.nodes() if node["Alive"]]
    if not any(counts):
        raise SetupError(f"the Ray cluster has no {kind} to run on")
    each = 1 if on_gpu else min(_CPUS, *filter(None, counts))
    pool = ray.data.ActorPoolStrategy(
        min_size=1, max_size=min(batches, sum(count // each for count in counts))
    )
    return {"compute": pool, "num_gpus" if on_gpu else "num_cpus": each}


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise SetupError('--ray needs the ray extra: pip install ".[ray]" in a clone') from error
    joins = not ray.is_initialized()
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        if joins:
            _require_listening(address)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise SetupError(f"cannot join Ray at {address}: {error}") from error
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise SetupError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if joins:
            ray.shutdown()


def _require_listening(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    if address != "auto":
        parts = urlsplit(f"//{address}")
        if parts.path or not (parts.hostname and parts.port):
            raise ValueError("give HOST:PORT of a running cluster's head, or 'auto'")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
