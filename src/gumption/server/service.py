"""What every route needs: the engine's queue, and a thread for other slow work."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from gumption.data.inputs import Item
from gumption.jobs.tasks import Task
from gumption.results import Result
from gumption.server.batching import Batcher
from gumption.server.refusals import Busy

T = TypeVar("T")
_MAX_CHORES = 32


def batcher(request: Request) -> Batcher:
    found: Batcher = request.app.state.batcher
    return found


async def run(request: Request, task: Task, items: Sequence[Item]) -> list[Result]:
    """The items' results. If the client leaves, what has not begun is dropped."""
    done = batcher(request).submit(task, items, len(await request.body()))
    left = asyncio.ensure_future(request.receive())  # the body is read, so only that can come
    try:
        either: list[asyncio.Future[Any]] = [done, left]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise ClientDisconnect
        return done.result()
    finally:
        done.cancel()
        left.cancel()


async def chore(request: Request, work: Callable[[], T]) -> T:
    chores: Chores = request.app.state.chores
    return await chores.run(work)


class Chores:
    """Work that needs no model, such as graph look-ups: off the event loop, and bounded."""

    def __init__(self) -> None:
        self._thread, self._count = ThreadPoolExecutor(1, "chores"), 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._count >= _MAX_CHORES:
            raise Busy("the queue is full", 1)
        self._count += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            self._count -= 1
