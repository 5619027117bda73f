"""A graph of ConceptNet's size, from a generated dump: python benchmarks/dump.py STEP FOLDER

generate   writes the dump into FOLDER
install    times `gumption graph install` against `gzip -dc`, with its peak memory
commands   times the other graph commands on the installed graph
retrieval  times a statement on the installed graph, and on one a tenth of its size
"""

import argparse
import gzip
import io
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from timing import compare

from gumption.graph.catalog import open_graph
from gumption.graph.compile import compile_facts
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.subgraph import Retriever

ROWS, ENGLISH_ROWS = 34_074_917, 3_423_004  # those of ConceptNet 5.7
# The rest is an estimate: the number of words, and each relation's share of the rows.
WORDS, CHUNK = 1_400_000, 100_000
SHARES = {
    "Antonym": 1, "AtLocation": 1, "CapableOf": 1, "DerivedFrom": 9, "FormOf": 11, "HasContext": 7,
    "HasSubevent": 2, "IsA": 7, "PartOf": 1, "RelatedTo": 50, "SimilarTo": 1, "Synonym": 7,
    "UsedFor": 2,
}  # fmt: skip
LANGUAGES = ["de", "en", "es", "fr", "it", "ja", "la", "ru"]
SYLLABLES = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
SENSES = ["", "", "", "/n", "/n", "/v", "/a/wn", "/n/wikt/en_1"]
DETAILS = (
    '{{"dataset": "/d/wiktionary/{}", "license": "cc:by-sa/4.0", "sources": [{{"contributor": '
    '"/s/resource/wiktionary/{}", "process": "/s/process/wikiparsec/2"}}]{}, "weight": {}}}'
)
STATEMENTS, ROUNDS = 50, 5


def generate(path: Path, scale: float) -> None:
    """Write the dump. As in the real one, rows are grouped by relation and language."""

    def pack(rows: pl.DataFrame) -> bytes:
        rows.write_csv(
            text := io.BytesIO(), separator="\t", include_header=False, quote_style="never"
        )
        return gzip.compress(text.getbuffer(), 6, mtime=0)

    path.parent.mkdir(parents=True, exist_ok=True)
    chunks, draft = _chunks(scale), path.with_suffix(".part")
    with draft.open("wb") as file, ThreadPoolExecutor(os.cpu_count()) as pool:
        while batch := list(islice(chunks, 16)):
            file.writelines(pool.map(pack, batch))
    draft.replace(path)


def _chunks(scale: float) -> Iterator[pl.DataFrame]:
    draw, size = np.random.default_rng(0), round(WORDS * scale)

    def pick(values: list[str], count: int) -> pl.Series:
        return pl.Series(values).gather(draw.integers(len(values), size=count))

    words = pick(SYLLABLES, size)
    for joints in ([""], [""], ["", "", "_"], ["", "r", "n"]):
        words = words + pick(joints, size) + pick(SYLLABLES, size)
    for relation, share in SHARES.items():
        for language in LANGUAGES:
            rows = (
                ENGLISH_ROWS if language == "en" else (ROWS - ENGLISH_ROWS) / (len(LANGUAGES) - 1)
            )
            # The powers make a few words hubs, with some ten thousand facts at full size.
            heads = np.sort(draw.random(round(rows * scale * share / 100)) ** 1.5 * size).astype(
                int
            )
            for own in np.split(heads, range(CHUNK, len(heads), CHUNK)):
                tails = (draw.random(len(own)) ** 2.5 * size).astype(int)
                others = ["en"] if language == "en" else ["en", language]
                columns = {
                    "head": f"/c/{language}/" + words.gather(own) + pick(SENSES, len(own)),
                    "tail": pick([f"/c/{other}/" for other in others], len(own))
                    + words.gather(tails),
                    "weight": pick(["1.0"] * 5 + ["2.0", "0.5", "3.464"], len(own)),
                }
                yield _rows(pl.DataFrame(columns), relation, language)


def _rows(facts: pl.DataFrame, relation: str, language: str) -> pl.DataFrame:
    surface = pl.format(', "surfaceText": "[[{}]] is related to [[{}]]"', "head", "tail")
    some = pl.when(pl.col("weight") != "1.0").then(surface).otherwise(pl.lit(""))
    return facts.select(
        edge=pl.format(f"/a/[/r/{relation}/,{{}}/,{{}}/]", "head", "tail"),
        relation=pl.lit(f"/r/{relation}"),
        head="head",
        tail="tail",
        details=pl.format(DETAILS, pl.lit(language), pl.lit(language), some, "weight"),
    )


def _run(*command: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def _gumption(*arguments: object) -> tuple[float, float]:
    return _run(sys.executable, "-m", "gumption", "graph", *arguments)


def time_install(dump: Path) -> None:
    unpacking, _ = _run("gzip", "-dc", dump)
    seconds, memory = _gumption("install", dump)
    graph = open_graph("conceptnet")
    disk = sum(array.nbytes for array in graph.stored.arrays.values())
    print(
        f"{sum(graph.fact_counts.values()):,} facts, {len(graph):,} concepts, {disk / 1e6:.0f} MB"
    )
    print(f"gzip -dc {unpacking:.1f} s, install {seconds:.1f} s: {seconds / unpacking:.2f}x")
    print(f"Peak memory {memory:.2f} GB")


def time_commands(folder: Path) -> None:
    graph = open_graph("conceptnet")
    hub, other_hub, rare, other_rare = map(graph.concept, (0, 1, len(graph) // 2, len(graph) // 3))
    own = folder / "facts.tsv"  # new each time, so that no earlier run has cached it
    own.write_text("".join(f"IsA\t{uuid.uuid4().hex}\t{graph.concept(n)}\n" for n in range(1000)))
    for name, rounds, arguments in [
        ("info", 3, ["info"]),
        ("neighbors of a hub", 3, ["neighbors", hub]),
        ("paths between hubs", 3, ["paths", hub, other_hub, "--limit", 1000]),
        ("paths between rare words", 3, ["paths", rare, other_rare]),
        ("paths from a rare word to a hub", 3, ["paths", rare, hub, "--limit", 1000]),
        ("info, 1,000 facts, first", 1, ["info", "--facts", own]),
        ("info, 1,000 facts, cached", 3, ["info", "--facts", own]),
    ]:
        seconds, memory = zip(*(_gumption(*arguments) for _ in range(rounds)), strict=True)
        print(f"{name:32}{median(seconds):6.2f} s {max(memory):6.2f} GB")


def time_retrieval(small_dump: Path) -> None:
    def rival(graph: Graph):
        retriever, draw = Retriever(graph), random.Random(0)
        common = [graph.concept(number) for number in range(min(3000, len(graph)))]

        def run(_: int) -> int:
            for _ in range(STATEMENTS):
                retriever.retrieve(ground(graph, " and ".join(draw.sample(common, 4))))
            return STATEMENTS

        return run

    graphs = Graph(compile_facts(small_dump), "small"), open_graph("conceptnet")
    rivals = {f"{sum(graph.fact_counts.values()):,} facts": rival(graph) for graph in graphs}
    compare(rivals, ROUNDS, "statements")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["generate", "install", "commands", "retrieval"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is the real size")
    options = parser.parse_args()
    folder, scale = options.folder, options.scale
    os.environ["GUMPTION_HOME"] = str(folder / f"home-{scale:g}")

    def dump(scale: float) -> Path:
        path = folder / f"dump-{scale:g}.csv.gz"
        if not path.exists():
            generate(path, scale)
        return path

    if options.step == "generate":
        print(f"{dump(scale)}: {dump(scale).stat().st_size / 1e6:.0f} MB")
    elif options.step == "install":
        if not (
            folder / f"dump-{scale:g}.csv.gz"
        ).exists():  # its memory would count as the child's
            sys.exit("Run the generate step first.")
        time_install(dump(scale))
    elif options.step == "commands":
        time_commands(folder)
    else:
        time_retrieval(dump(scale / 10))


if __name__ == "__main__":
    main()
