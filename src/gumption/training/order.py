"""The order in which examples are met."""

import math
import random


def shuffled_epochs(count: int, epochs: float, seed: int) -> list[tuple[int, int]]:
    """The epoch and index of each of `count` examples, shuffled anew every epoch."""
    shuffler = random.Random(seed)
    orders = (shuffler.sample(range(count), count) for _ in range(math.ceil(epochs)))
    stream = [(epoch, index) for epoch, order in enumerate(orders) for index in order]
    return stream[: math.ceil(epochs * count)]


def shuffled_batches(
    count: int, epochs: float, size: int, seed: int
) -> list[list[tuple[int, int]]]:
    """`shuffled_epochs`, cut into batches."""
    stream = shuffled_epochs(count, epochs, seed)
    return [stream[start : start + size] for start in range(0, len(stream), size)]
