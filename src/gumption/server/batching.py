"""One thread runs the engine, on the items of whichever requests are waiting."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from gumption.data.inputs import Item
from gumption.engine import Gumption
from gumption.errors import GumptionError, InputError
from gumption.jobs.tasks import Task
from gumption.results import Failure, Result
from gumption.server.refusals import Busy, log_crash

# Work is counted in short sentences to check.
MAX_WORK = 4096
BATCH_WORK = 256
_SENTENCE_BYTES = 64
_EXTRA_WORK = {"check": 0, "answer": 1, "explain": 3}
_LONGEST_PAUSE = 0.05


def estimate_work(task: Task, items: Sequence[Item], size: int) -> int:
    """For items that came in `size` bytes. It has to be quick, so no sentences are split."""
    texts = [text for item in items for text in (*item.texts, *item.choices) if type(text) is str]
    breaks = sum(text.count(mark) for text in texts for mark in (". ", "? ", "! ", "\n"))
    size = max(size, sum(map(len, texts)))
    sentences = max(len(items) + breaks, size // _SENTENCE_BYTES)
    return sentences + _EXTRA_WORK[task.kind] * len(items)


@dataclass(eq=False)
class _Request:
    task: Task
    items: Sequence[Item]
    item_work: float
    done: asyncio.Future[list[Result]]
    results: list[Result] = field(default_factory=list)

    @property
    def work_left(self) -> float:
        return (len(self.items) - len(self.results)) * self.item_work


class Batcher:
    """A bounded queue in front of the engine. Requests for equal tasks share a batch.

    A long request takes turns with the others.
    """

    def __init__(self, engine: Gumption, max_work: int = MAX_WORK) -> None:
        self.engine, self._max_work = engine, max_work
        self._thread = ThreadPoolExecutor(1, "engine")
        self._waiting: deque[_Request] = deque()
        self._running: list[_Request] = []
        self._arrival = asyncio.Event()
        self._dispatcher: asyncio.Task[None] | None = None
        self._seconds_per_work = 0.01
        self._expected, self._expected_by = 0, 0.0

    def load(self) -> None:
        """Load the graph and both models, and run each once so that no request pays for that."""

        def load() -> None:
            _ = self.engine.graph, self.engine.answerer, self.engine.explainer
            with suppress(InputError):  # a user's answerer may not be able to check
                self.engine.explain(["He eats rocks."], force=True)

        self._thread.submit(load).result()

    def submit(
        self, task: Task, items: Sequence[Item], size: int = 0
    ) -> asyncio.Future[list[Result]]:
        """The items' results. Cancelling the future drops what has not begun."""
        done: asyncio.Future[list[Result]] = asyncio.get_running_loop().create_future()
        if not items:
            done.set_result([])
            return done
        self._drop_finished()
        # What is already there decides, or a request with more work than the bound never could run.
        if (backlog := self._backlog()) >= self._max_work:
            wait = (backlog - self._max_work + BATCH_WORK) * self._seconds_per_work
            raise Busy("the queue is full", min(math.ceil(wait), 60))
        item_work = estimate_work(task, items, size) / len(items)
        self._waiting.append(_Request(task, items, item_work, done))
        self._arrival.set()
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch())
        return done

    def _backlog(self) -> float:
        return sum(request.work_left for request in (*self._running, *self._waiting))

    def _drop_finished(self) -> None:
        self._waiting = deque(request for request in self._waiting if not request.done.done())

    async def _dispatch(self) -> None:
        while self._waiting:
            await self._gather()
            self._drop_finished()
            if self._waiting:
                await self._run_batch()

    async def _gather(self) -> None:
        """Give the clients just answered a moment to come back.

        Otherwise the first back would run alone while the rest wait, and so on in turn. A lone
        client is all that is expected, so it never waits.
        """
        while len(self._waiting) < self._expected and self._backlog() < BATCH_WORK:
            self._arrival.clear()
            try:
                async with asyncio.timeout_at(self._expected_by):
                    await self._arrival.wait()
            except TimeoutError:
                return

    async def _run_batch(self) -> None:
        task, room, parts = self._waiting[0].task, float(BATCH_WORK), []
        for request in list(self._waiting):
            if request.task == task and room > 0:
                start = len(request.results)
                parts.append(request.items[start : start + math.ceil(room / request.item_work)])
                room -= len(parts[-1]) * request.item_work
                self._waiting.remove(request)
                self._running.append(request)
        loop, began = asyncio.get_running_loop(), time.perf_counter()
        items = [item for part in parts for item in part]
        results = iter(await loop.run_in_executor(self._thread, self._run, task, items))
        seconds = time.perf_counter() - began
        self._seconds_per_work = seconds / (BATCH_WORK - room)
        self._expected = len(self._running) + len(self._waiting)
        self._expected_by = loop.time() + min(seconds / 2, _LONGEST_PAUSE)
        for request, part in zip(self._running, parts, strict=True):
            request.results += [next(results) for _ in part]
            if request.work_left:
                self._waiting.append(request)
            elif not request.done.done():
                request.done.set_result(request.results)
        self._running = []

    def _run(self, task: Task, items: list[Item]) -> list[Result]:
        """If the engine raises, halve the batch until only the items at fault fail."""
        try:
            return task.run(self.engine, items)
        except Exception as error:
            if half := len(items) // 2:
                return self._run(task, items[:half]) + self._run(task, items[half:])
            cause = str(error) if isinstance(error, GumptionError) else log_crash(error)
            return [Failure(item.id, f"row {item.number}: {cause}") for item in items]
