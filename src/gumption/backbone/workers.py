"""Inference in batches, several at once on a CPU.

Only matrix products use all of torch's threads. Workers that each take a share of the threads keep
every core busy through the rest as well, since torch and numba let go of the interpreter's lock.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import torch

from gumption.backbone.layout import batches_by_length
from gumption.backbone.memory import return_freed_memory

T = TypeVar("T")
R = TypeVar("R")
_MOST_WORKERS = 4  # each holds a batch in memory
_BATCHES_PER_TRIM = 32
_batches_run = itertools.count(1)


@dataclass(frozen=True)
class BatchSize:
    """The most in one batch. What fits in one runs faster whole than shared among workers."""

    rows: int
    tokens: int


def map_batches(
    function: Callable[[list[T]], Sequence[R]],
    items: Sequence[T],
    lengths: Sequence[int],
    size: BatchSize,
    device: torch.device,
) -> list[R]:
    """`function`'s result for each item, from batches of like length, without gradients."""
    threads = torch.get_num_threads()
    needed = max(1, math.ceil(len(items) / size.rows), math.ceil(sum(lengths) / size.tokens))
    most = min(_MOST_WORKERS, needed) if device.type == "cpu" else 1
    workers = max(count for count in range(1, most + 1) if threads % count == 0)
    even = math.ceil(len(items) / (workers * math.ceil(needed / workers)))
    batches = batches_by_length(lengths, min(size.rows, even), size.tokens)
    found: dict[int, R] = {}

    @torch.no_grad()
    def run(batch: list[int]) -> None:
        found.update(zip(batch, function([items[index] for index in batch]), strict=True))
        if next(_batches_run) % _BATCHES_PER_TRIM == 0:
            return_freed_memory()

    if workers == 1:
        for batch in batches:
            run(batch)
    else:
        try:
            with ThreadPoolExecutor(workers, "gumption", _use, (threads // workers,)) as pool:
                list(pool.map(run, reversed(batches)))  # the longest first, to end together
        finally:
            torch.set_num_threads(threads)  # the count is a thread's own, but new ones inherit it
    return [found[index] for index in range(len(items))]


def _use(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count
    torch.set_num_threads(threads)
