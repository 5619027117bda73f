import gzip
import json
import random
from collections import Counter

import networkx as nx
import networkx_retrieval as twin
import numpy as np
import pytest
from toys import random_facts, write_table

from gumption.errors import InputError, StorageError
from gumption.explainer.routing import route_paths
from gumption.graph.catalog import open_graph
from gumption.graph.compile import compile_facts
from gumption.graph.grounding import ground
from gumption.graph.relations import GROUPS, merge_table
from gumption.graph.subgraph import Retriever


@pytest.fixture
def build(tmp_path):
    return lambda rows: open_graph(write_table(tmp_path / "facts.tsv", rows))


def stored(graph):
    edges = ((c, e) for c in range(len(graph)) for e in range(*graph.starts[c : c + 2]))
    return {graph.fact(*edge): round(float(graph.weights[edge[1]]), 3) for edge in edges}


def grounded(graph, text):
    return [graph.concept(concept) for concept in ground(graph, text)]


def test_facts_keep_their_own_relation_and_direction(build):
    rows = [
        ("hasa", "Bird", "wing", 2),
        ("HasA", "bird", "wing", 1),
        ("sold in", "ice_cream", "café", ""),
        ("FormOf", "birds", "bird", 1),
        ("IsA", "bird", "bird", 1),
    ]
    assert stored(build(rows)) == {("bird", "HasA", "wing"): 2, ("ice cream", "sold in", "café"): 1}


def test_relations_merge_into_seventeen_and_their_reverses():
    names = ["PartOf", "HasA", "Likes", "NotIsA", "HasContext"]
    part_of, related = (2 * list(GROUPS).index(name) for name in ("PartOf", "RelatedTo"))
    assert len(GROUPS) == 17
    assert merge_table(names, GROUPS, ["HasContext"]).reshape(-1, 2).tolist() == [
        [part_of, part_of + 1], [part_of + 1, part_of], [related, related + 1], [0, 1], [-1, -1],
    ]  # fmt: skip


def test_the_official_dump_gives_its_english_facts(tmp_path):
    rows = [
        ("/r/IsA", "/c/en/test/n/wikt/en_1", "/c/en/hard_task", 2.5),
        ("/r/IsA", "/c/fr/chat", "/c/en/cat", 1),
        ("/r/dbpedia/genre", "/c/en/opera", "/c/en/music", 1),
    ]
    lines = [
        "\t".join([f"/a/[{r}/,{h}/,{t}/]", r, h, t, json.dumps({"text": 'a "b', "weight": w})])
        for r, h, t, w in rows
    ]
    (tmp_path / "dump.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert stored(open_graph(tmp_path / "dump.csv.gz")) == {("test", "IsA", "hard task"): 2.5}


def test_a_real_sample_of_the_dump_compiles(public_data):
    facts = stored(open_graph(public_data / "conceptnet" / "assertions-sample.csv"))
    assert facts["wheat", "AtLocation", "field"] == 2
    assert ("test", "Antonym", "breeze") in facts


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("AtLocation,crème brûlée,café,0.5\n", "utf-8-sig"),
        ("Relation;Head;Tail;Weight\r\nAtLocation;crème brûlée;café;0,5\r\n", "cp1252"),
        ("My facts\n\nhead\trelation\ttail\tweight\ncrème brûlée\tAtLocation\tcafé\t.5", "utf-16"),
        ('at location, "crème brûlée", café , 0.5\n,,,\n', "utf-8"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "facts.csv").write_bytes(text.encode(encoding))
    assert stored(open_graph(tmp_path / "facts.csv")) == {
        ("crème brûlée", "AtLocation", "café"): 0.5
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("IsA", "cat", "pet"), ("IsA", "dog")], "line 2: a fact needs"),
        ([("IsA", "cat", "pet", "lots")], "line 1: the weight 'lots'"),
        ([("cat", "IsA", "pet")], "needs a header"),
        ([], "no usable"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(build, rows, message):
    with pytest.raises(InputError, match=message):
        build(rows)


@pytest.mark.parametrize("name", ["neighbors.npy", "gumption.json"])
def test_a_damaged_graph_is_refused(tmp_path, files, name):
    compile_facts(files["facts"]).save(tmp_path / "graph")
    data = bytearray((tmp_path / "graph" / name).read_bytes())
    data[-9] ^= 1
    (tmp_path / "graph" / name).write_bytes(data)
    with pytest.raises(StorageError, match="damaged"):
        open_graph(tmp_path / "graph")


def test_grounding_handles_stop_words_inflections_and_phrases(build):
    names = ["bird", "the", "lead", "singer", "lead singer", "leaf", "t-shirt", "won"]
    graph = build([("IsA", name, "thing") for name in names])
    assert grounded(graph, "The BIRDS won't eat leaves") == ["bird", "leaf"]
    assert grounded(graph, "Lead singers wear T-shirts") == ["lead singer", "t-shirt"]
    assert grounded(graph, "The singer's lead") == ["singer", "lead"]
    assert grounded(graph, "?!") == []


def test_a_vocabulary_limits_the_walk_but_admits_any_source(build):
    graph = build([("IsA", "yak", "animal"), ("IsA", "yak", "bovid")])
    subgraph = Retriever(graph, vocabulary=["animal"]).retrieve(ground(graph, "yak"))
    assert list(map(graph.concept, subgraph.concepts)) == ["yak", "animal"]


@pytest.fixture(params=range(12))
def walk(request, build):
    draw = random.Random(request.param)
    graph = build(random_facts(request.param))
    sources = draw.sample(range(len(graph)), request.param % 4)
    hops, breadth = draw.choice([1, 2, 3, 3]), draw.choice([2, 5, 8, 300])
    subgraph = Retriever(graph, hops, breadth).retrieve(sources)
    return subgraph, twin.retrieve(twin.to_networkx(graph), sources, hops, breadth)


def test_retrieval_equals_networkx(walk):
    subgraph, (members, distances, triples) = walk
    found = twin.as_plain(subgraph)
    assert found[:2] == (members, distances)
    assert Counter(found[2]) == Counter(triples)


def test_distant_labels_mark_the_shortest_paths_from_each_source(walk):
    subgraph, (members, _, triples) = walk
    sources, targets = members[: subgraph.sources], members[::3]
    labels = subgraph.label_concepts([*targets, 10**6])
    bridges = set(targets) - set(sources)
    assert set(subgraph.concepts[labels]) == bridges
    plain = nx.DiGraph([(head, tail) for head, _, tail in triples])
    wanted = {
        step
        for source in sources
        for bridge in bridges
        if source in plain and nx.has_path(plain, source, bridge)
        for path in nx.all_shortest_paths(plain, source, bridge)
        for step in nx.utils.pairwise(path)
    }
    marks = [(head, tail) in wanted for head, _, tail in twin.as_plain(subgraph)[2]]
    assert subgraph.label_triples(labels).tolist() == marks


def test_routing_equals_the_mean_over_listed_paths(walk):
    subgraph, _ = walk
    scores = np.random.default_rng(0).random(len(subgraph.heads), np.float32)
    triples = list(zip(subgraph.heads, subgraph.tails, scores, strict=True))

    def paths(member):
        depth = subgraph.distances[member]
        steps = [
            (h, s) for h, t, s in triples if t == member and subgraph.distances[h] == depth - 1
        ]
        return [[*path, score] for head, score in steps for path in paths(head)] if depth else [[]]

    members = range(subgraph.sources, len(subgraph.concepts))
    wanted = [np.mean([np.mean(path) for path in paths(member)]) for member in members]
    found = route_paths(subgraph, scores[subgraph.outward])[subgraph.sources :]
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_the_starter_graph_is_large_and_specific():
    counts = open_graph().fact_counts
    assert sum(counts.values()) >= 30_000
    assert counts["RelatedTo"] < 0.05 * sum(counts.values())
