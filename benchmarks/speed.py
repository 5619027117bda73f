"""Our defaults against CTranslate2 and stock transformers: python benchmarks/speed.py [JOB]...

Each rival has its own process, and they take turns on the same inputs from the dev sets, fresh ones
every round. Stock transformers is so slow that it gets one batch a round.
"""

import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import rivals
from timing import compare

ROUNDS, STOCK_ROWS = 3, 16
BUILDERS: dict[str, Callable[[], Any]] = {
    "gumption": rivals.Ours,
    "stock": rivals.Stock,
    "CTranslate2": rivals.CTranslate2,
    "CTranslate2, lone": partial(rivals.CTranslate2, lone=True),
}


@cache
def rival(name: str) -> Any:
    return BUILDERS[name]()


@cache
def process(name: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def work(name: str, method: str, items: list[Any], singly: bool) -> list[str]:
    run = getattr(rival(name), method)
    return [run([item])[0] for item in items] if singly else run(items)


@cache
def inputs(benchmark: str) -> list[Any]:
    from gumption.data.files import load_examples

    examples = load_examples(benchmark, "dev")
    items = [(e.text, e.choices) if hasattr(e, "choices") else e.text for e in examples]
    return random.Random(0).sample(items, len(items))


def race(benchmark: str, rows: int, runners: list[tuple[str, str]], singly: bool = False) -> None:
    """The last of the runners, each a rival and its method, is the baseline."""
    items, written = inputs(benchmark), dict[str, list[str]]()

    def run(label: str, name: str, method: str, number: int) -> int:
        count = rows if name != "stock" else 2 if singly else STOCK_ROWS
        own = items[number * rows :][:count]
        written.setdefault(label, []).extend(
            process(name).submit(work, name, method, own, singly).result()
        )
        return len(own)

    labels = [name + ", greedy" * method.endswith("greedily") for name, method in runners]
    compare({a: partial(run, a, *b) for a, b in zip(labels, runners, strict=True)}, ROUNDS, "rows")
    if runners[0][1] == "explain":
        words = (f"{k} {fmean(len(t.split()) for t in own):.1f}" for k, own in written.items())
        print("Words in an output:", "; ".join(words))


def each(method: str, peer: str = "CTranslate2") -> list[tuple[str, str]]:
    return [(name, method) for name in ("gumption", "stock", peer)]


def start() -> None:
    def run(command: list[Any], number: int) -> int:
        command = [sys.executable, *command, inputs("comve-c")[number]]
        offline = os.environ | {"HF_HUB_OFFLINE": "1"}
        subprocess.run(command, env=offline, check=True, capture_output=True)
        return 1

    script = Path(rivals.__file__)
    commands = {
        "gumption": ["-m", "gumption", "explain", "--force"],
        "CTranslate2": [script, "ctranslate2"],
        "stock": [script, "stock"],
    }
    compare({name: partial(run, command) for name, command in commands.items()}, ROUNDS, "runs")


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would count the parent's memory at the fork
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory() -> None:
    """In new processes: Gumption after all three jobs, and the others after explaining alone."""
    jobs = {"explain": "comve-c", "check": "comve-a", "answer": "csqa"}
    for name in "gumption", "stock", "CTranslate2":
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            for method in jobs if name == "gumption" else ["explain"]:
                items = inputs(jobs[method])[: STOCK_ROWS if name == "stock" else 192]
                fresh.submit(work, name, method, items, False).result()
            print(f"{name:28}{fresh.submit(peak_bytes).result() / 1e9:9.2f} GB")


def scale() -> None:
    """The command line, from process start, on a file and on one ten times as long."""
    for rows in 1_000, 10_000:
        with TemporaryDirectory() as folder:
            source, output = Path(folder, "in.txt"), Path(folder, "out.csv")
            source.write_text("\n".join(islice(cycle(inputs("comve-a")), rows)), encoding="utf-8")
            command = [sys.executable, "-m", "gumption", "check", "--input", source]
            began = time.perf_counter()
            child = subprocess.Popen([*command, "--output", output], stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("The job failed.")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
            print(f"{rows:6,} rows {time.perf_counter() - began:7.1f} s {peak:6.2f} GB")


JOBS: dict[str, Callable[[], None]] = {
    "explain": lambda: race(
        "comve-c",
        192,
        [*each("explain")[:2], ("CTranslate2", "explain_greedily"), each("explain")[2]],
    ),
    "explain-one": lambda: race("comve-c", 10, each("explain", "CTranslate2, lone"), singly=True),
    "check": lambda: race("comve-a", 384, each("check")),
    "answer-choices": lambda: race("csqa", 256, each("answer")),
    "answer-yes-no": lambda: race("csqa2", 256, each("answer")),
    "start": start,
    "memory": memory,
    "scale": scale,
}

if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn")) as converter:
        converter.submit(rivals.converted).result()
    for job in sys.argv[1:] or JOBS:
        print(f"\n{job}", flush=True)
        JOBS[job]()
