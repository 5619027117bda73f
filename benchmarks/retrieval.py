"""Three-hop retrieval against plain networkx: python benchmarks/retrieval.py [GRAPH]"""

import gc
import sys
from itertools import chain

import networkx_retrieval as twin
from timing import compare

from gumption.data.files import load_examples
from gumption.graph.catalog import open_graph
from gumption.graph.grounding import ground
from gumption.graph.subgraph import Retriever

STATEMENTS, ROUNDS = 15, 3


def main() -> None:
    graph = open_graph(sys.argv[1] if len(sys.argv) > 1 else None)
    plain, retriever = twin.to_networkx(graph), Retriever(graph)
    grounded = [ground(graph, example.text) for example in load_examples("comve-c", "dev")]
    rounds = [grounded[n * STATEMENTS : (n + 1) * STATEMENTS] for n in range(ROUNDS + 1)]
    theirs = []

    def run_ours(number: int) -> int:
        for sources in rounds[number]:
            retriever.retrieve(sources)
        return STATEMENTS

    def run_theirs(number: int) -> int:
        theirs.extend(twin.retrieve(plain, sources, 3, 300) for sources in rounds[number])
        return STATEMENTS

    gc.disable()  # collecting over the results kept for the check would slow networkx unfairly
    compare({"gumption": run_ours, "networkx": run_theirs}, ROUNDS, "subgraphs")
    for sources, (members, distances, triples) in zip(chain(*rounds), theirs, strict=True):
        found = twin.as_plain(retriever.retrieve(sources))
        if found[:2] != (members, distances) or sorted(found[2]) != sorted(triples):
            sys.exit("The results differ.")
    size = sum(len(triples) for _, _, triples in theirs) // len(theirs)
    print(f"All {len(theirs)} subgraphs are equal. They hold {size:,} triples on average.")


if __name__ == "__main__":
    main()
