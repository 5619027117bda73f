"""The server under load, on loopback, against the same engine called from Python.

python benchmarks/server.py [--model DIR]... [--graph G] [--requests 10000]
"""

import argparse
import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from statistics import median
from typing import Any

from timing import compare

import gumption
from gumption.data.files import load_examples

CLIENTS, ROUNDS = 16, 3
Call = tuple[str, dict[str, Any]]


@contextmanager
def running(*options: object) -> Iterator[tuple["subprocess.Popen[str]", int]]:
    """`gumption serve` on a free loopback port: the process, and the port."""
    command = [sys.executable, "-m", "gumption", "serve", "--port", "0", *map(str, options)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            said = ""
            for line in process.stdout:
                said += line
                if found := re.search(r"Serving at http://127.0.0.1:(\d+)", line):
                    yield process, int(found[1])
                    return
            raise RuntimeError(f"the server did not start:\n{said}")
        finally:
            process.kill()


def connect(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port))


def post(connection: HTTPConnection, job: str, body: dict[str, Any]) -> None:
    connection.request("POST", f"/v1/{job}", json.dumps(body), {"Content-Type": "application/json"})


def results(connection: HTTPConnection) -> list[dict[str, Any]]:
    return json.load(connection.getresponse())["results"]


def send(port: int, calls: Sequence[Call], clients: int) -> list[dict[str, Any]]:
    """Each call's first result. A client sends its next call once its last is answered."""
    found, unsent = {}, iter(list(enumerate(calls)))

    def client(_: int) -> None:
        with connect(port) as connection:
            for place, call in unsent:
                post(connection, *call)
                found[place] = results(connection)[0]

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return [found[place] for place in range(len(calls))]


def against_python(
    engine: gumption.Gumption, port: int, texts: list[str], job: str, size: int, clients: int
) -> None:
    """Many clients against one call with a list, or one client against a call for each text."""
    options = {"force": True} if job == "explain" else {}
    ask = partial(getattr(engine, job), **options)
    served, direct = [], []

    def over_http(number: int) -> int:
        own = texts[number * size :][:size]
        served.extend(send(port, [(job, {"statements": [t], **options}) for t in own], clients))
        return size

    def in_python(number: int) -> int:
        own = texts[number * size :][:size]
        direct.extend(ask(own) if clients > 1 else map(ask, own))
        return size

    baseline = "Python, one list" if clients > 1 else "Python, one at a time"
    print(f"\n{job}, {clients} at once")
    compare({"HTTP": over_http, baseline: in_python}, ROUNDS, "statements")
    pairs = [(a, b.to_dict()) for a, b in zip(served, direct, strict=True)]
    same = sum(
        all(a.get(key) == b.get(key) for key in ("verdict", "explanation")) for a, b in pairs
    )
    gap = max(abs(a["plausibility"] - b["plausibility"]) for a, b in pairs)
    print(f"same verdict and explanation: {same} of {len(pairs)}; plausibility within {gap:.1e}")


def health(port: int, texts: list[str]) -> None:
    def probe() -> float:
        time.sleep(0.01)
        start = time.perf_counter()
        with connect(port) as connection:
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200
        return 1000 * (time.perf_counter() - start)

    idle, busy = median(probe() for _ in range(50)), []
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(send, port, [("explain", {"statements": texts[:128], "force": True})], 1)
        while not work.done():
            busy.append(probe())
        work.result()
    print(
        f"\n/healthz: {idle:.1f} ms idle; under work, median {median(busy):.1f} ms "
        f"({median(busy) / idle:.1f}x) and worst {max(busy):.0f} ms of {len(busy)} probes"
    )


def memory(pid: int, port: int, texts: list[str], requests: int) -> None:
    """Mostly checks, with one explanation and one question in each hundred requests."""
    import psutil

    def call(number: int) -> Call:
        text = texts[number % len(texts)]
        if number % 100 == 0:
            return "explain", {"statements": [text], "force": True}
        if number % 100 == 50:
            return "answer", {"questions": [text]}
        return "check", {"statements": [text]}

    sizes, calls, step = [], list(map(call, range(requests))), requests // 10
    for start in range(0, requests, step):
        send(port, calls[start : start + step], CLIENTS)
        sizes.append(psutil.Process(pid).memory_info().rss / 1e6)
    print(f"\nMB resident after each {step:,} requests:", *(f"{size:.0f}" for size in sizes))
    print(f"the last is {sizes[-1] / sizes[0]:.3f}x the first")


def overload_then_stop(process: "subprocess.Popen[str]", port: int, texts: list[str]) -> None:
    """Send more than the queue holds, then SIGTERM as soon as one request is refused."""
    full, senders = threading.Event(), 32
    # Padding counts as work in the queue and costs the model nothing, which keeps this short.
    body = {"statements": [text.ljust(1024) for text in texts[:32]]}
    sent = threading.Barrier(senders + 1)

    def client() -> str:
        with connect(port) as connection:
            post(connection, "check", body)
            sent.wait()
            response = connection.getresponse()
            if response.status == 503 and response.getheader("Retry-After"):
                full.set()
                return "refused with 503 and Retry-After"
            return f"answered with {len(json.load(response)['results'])} results"

    with ThreadPoolExecutor(senders) as pool:
        clients = [pool.submit(client) for _ in range(senders)]
        sent.wait()
        full.wait(5)
        time.sleep(0.05)  # for the server to read the last of them
        waiting = sum(not each.done() for each in clients)
        process.terminate()
        wait(clients)
    outcomes = Counter("lost" if each.exception() else each.result() for each in clients)
    print(f"\n{senders} large requests at once, then SIGTERM with {waiting} of them unanswered:")
    print(*(f"{count} {outcome}" for outcome, count in outcomes.items()), sep="; ", end="; ")
    print(f"exit status {process.wait()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--graph", default="starter")
    parser.add_argument("--requests", type=int, default=10_000, help="for the memory test")
    given = parser.parse_args()
    texts = [each.text for each in load_examples("everyday-styles", "train")]
    random.Random(0).shuffle(texts)
    engine = gumption.Gumption(given.graph, given.model)
    options = [f"--graph={given.graph}", *(f"--model={folder}" for folder in given.model)]
    with running(*options) as (process, port):
        against_python(engine, port, texts, "check", 256, CLIENTS)
        against_python(engine, port, texts, "explain", 96, CLIENTS)
        against_python(engine, port, texts[1024:], "check", 16, 1)
        against_python(engine, port, texts[1024:], "explain", 16, 1)
        health(port, texts[2048:])
        memory(process.pid, port, texts, given.requests)
        overload_then_stop(process, port, texts)


if __name__ == "__main__":
    main()
