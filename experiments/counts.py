"""The results that need no training: Figure 3 of Ji et al., and Table 2 of Bao et al."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from experiments.quoted import SPLITS
from experiments.records import write_record
from gumption.data.files import load_examples
from gumption.evaluation.tasks import skill_labels
from gumption.graph.grounding import ground
from gumption.graph.store import Graph
from gumption.graph.subgraph import Retriever

COUNTS = "counts.json"
HOPS = (1, 2, 3, 4)


def write_counts(results: Path, graph: Graph) -> None:
    results.mkdir(parents=True, exist_ok=True)
    write_record(results / COUNTS, {"retrieval": retrieval(graph), "skills": skill_frequencies()})


def skill_frequencies() -> dict[str, dict[str, float]]:
    """The percentage of each split's questions that the seeds give each skill."""
    found = {}
    for title in SPLITS:
        name, split = title.split()
        labels = skill_labels(load_examples(name, split))
        found[title] = {skill: round(100 * fmean(own), 2) for skill, own in labels.items()}
    return found


def retrieval(graph: Graph) -> dict[str, Any]:
    """How far `eg` dev's bridge concepts lie from their statements, within the train vocabulary.

    For each number of hops: the concepts of a subgraph, whole and pruned, the share of bridge
    concepts that each holds, and the share of explanations whose farthest one is that far.
    """
    from gumption.training.explainer import training_vocabulary

    train: list[Any] = load_examples("eg", "train")
    dev: list[Any] = load_examples("eg", "dev")
    vocabulary = training_vocabulary(train, [graph])
    whole = Retriever(graph, max(HOPS), len(graph), vocabulary=vocabulary)
    pruned = {hops: Retriever(graph, hops, vocabulary=vocabulary) for hops in HOPS}
    sums: Counter[tuple[str, int]] = Counter()
    farthest: Counter[int] = Counter()
    bridges = 0
    for example in dev:
        sources = ground(graph, example.text)
        wanted = [set(ground(graph, text)) - set(sources) for text in example.references]
        bridges += sum(map(len, wanted))
        around = whole.retrieve(sources)
        for own in wanted:
            if len(reached := around.distances[np.isin(around.concepts, list(own))]):
                farthest[int(reached.max())] += 1
        for hops in HOPS:
            near = around.concepts[around.distances <= hops]
            for kind, kept in (
                ("whole", near),
                ("pruned", pruned[hops].retrieve(sources).concepts),
            ):
                members = set(kept.tolist())
                sums[f"{kind}_size", hops] += len(members)
                sums[f"{kind}_coverage", hops] += 100 * sum(len(own & members) for own in wanted)

    def means(name: str, count: int) -> list[float]:
        return [round(sums[name, hops] / max(1, count), 1) for hops in HOPS]

    return {
        "graph": {"name": Path(graph.name).name, "checksum": graph.checksum},
        "hops": HOPS,
        "needed": [round(100 * farthest[hops] / max(1, farthest.total()), 1) for hops in HOPS],
        **{name: means(name, len(dev)) for name in ("whole_size", "pruned_size")},
        **{name: means(name, bridges) for name in ("whole_coverage", "pruned_coverage")},
    }
