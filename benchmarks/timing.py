"""Timing rivals fairly on a noisy machine."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def compare(rivals: Mapping[str, Callable[[int], int]], rounds: int, unit: str) -> None:
    """Print median rates, and each as a multiple of the last rival's.

    A rival takes the round's number and returns how much it did. They take turns, after a round
    to warm up.
    """
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for number in range(rounds + 1):
        for name, run in rivals.items():
            start = time.perf_counter()
            done = run(number)
            rates[name].append(done / (time.perf_counter() - start))
    medians = {name: median(own[1:]) for name, own in rates.items()}
    *_, baseline = medians.values()
    for name, rate in medians.items():
        print(f"{name:28}{rate:9.2f} {unit}/s {rate / baseline:8.2f}x")
