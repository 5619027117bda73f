"""Rows gathered into batches: small at first, so that progress shows early, then large."""

from collections.abc import Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from time import monotonic

from gumption.data.inputs import Item

FIRST, LARGEST = 16, 512
_MOST_CHARACTERS = 2_000_000
_PATIENCE = 0.25  # seconds that a row from a pipe waits for others


def in_batches(items: Iterable[Item | None]) -> Iterator[list[Item]]:
    """A None among the items ends a batch early."""
    batch: list[Item] = []
    wanted, characters = FIRST, 0
    for item in items:
        if item:
            batch.append(item)
            characters += size(item)
        if batch and (not item or len(batch) >= wanted or characters > _MOST_CHARACTERS):
            yield batch
            batch, wanted, characters = [], min(2 * wanted, LARGEST), 0
    if batch:
        yield batch


def size(item: Item) -> int:
    return len(item.id) + sum(map(len, item.texts)) + sum(map(len, item.choices))


def with_pauses(items: Iterable[Item]) -> Iterator[Item | None]:
    """`items`, with a None whenever one of them has waited long enough for those after it."""
    arrived: Queue[Item | Exception] = Queue(FIRST)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            raise StopIteration
        except Exception as end:
            arrived.put(end)

    Thread(target=read, daemon=True).start()
    waited = None
    while True:
        start = monotonic()
        try:
            found = arrived.get(timeout=None if waited is None else max(0, _PATIENCE - waited))
        except Empty:
            waited = None
            yield None
            continue
        waited = 0.0 if waited is None else waited + monotonic() - start
        if isinstance(found, StopIteration):
            return
        if isinstance(found, Exception):
            yield None
            raise found
        yield found
