import json
import random
import subprocess
import sys

import networkx as nx
import pytest
from toys import random_facts, write_table

import gumption
from gumption.errors import InputError
from gumption.graph.catalog import open_graph

FACTS = [
    ("IsA", "dog", "pet", 4),
    ("CapableOf", "dog", "bark", 0.1),
    ("Desires", "child", "dog", 2),
    ("RelatedTo", "dogs", "dog", 1),
    ("IsA", "cat", "pet", 3),
    ("IsA", "hot dog", "food", 1),
    ("MadeOf", "can", "tin", 1),
    ("IsA", "c++", "language", 1),
    ("IsA", "c", "letter", 1),
    ("AtLocation", "crème brûlée", "café", 1),
]


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "facts.tsv", FACTS)


def plain(facts):
    return [(fact.relation, fact.head, fact.tail, fact.weight) for fact in facts]


def test_neighbors_come_heaviest_first_and_can_be_filtered(table):
    find = open_graph(table).find_neighbors
    is_a, bark, desires, related = FACTS[:4]
    assert plain(find("dog").facts) == [is_a, desires, related, bark]
    assert (find("dog", limit=1).total, plain(find("dog", limit=1).facts)) == (4, [is_a])
    assert plain(find("dog", direction="out").facts) == [is_a, bark]
    assert plain(find("dog", direction="in").facts) == [desires, related]
    assert plain(find("dog", relations=["capable of", "/r/Desires"]).facts) == [desires, bark]
    assert plain(find("dog", relations="MadeOf").facts) == []
    assert plain(find("dogs").facts) == [related, is_a, desires, bark]


@pytest.mark.parametrize(
    ("word", "concepts"),
    [
        ("Dogs", ("dogs", "dog")), ("the children", ("child",)), (" hot_dogs ", ("hot dog",)),
        ("can", ("can",)), ("C++", ("c++",)), ("c", ("c",)), ("creme-brulee", ("crème brûlée",)),
        ("/c/en/dogs/n", ("dogs",)),
    ],
)  # fmt: skip
def test_a_word_is_found_in_any_form(table, word, concepts):
    assert open_graph(table).find_neighbors(word).concepts == concepts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["neighbors", "zebra"], "has no concept 'zebra'"),
        (["neighbors", "pet food"], "no concept 'pet food'; it has 'pet', 'food'"),
        (["neighbors", "not dog"], "no concept 'not dog'"),
        (["neighbors", ""], "no concept ''"),
        (["neighbors", "\udcff"], "no concept"),
        (["neighbors", "dog " * 300], "the limit is 1,000"),
        (["neighbors", "dog", "-r", "Eats"], "no relation 'Eats'; it has AtLocation, CapableOf"),
        (["neighbors", "dog", "--limit", "0"], "at least 1"),
        (["paths", "dog", "zebra"], "no concept 'zebra'"),
        (["paths", "cats", "cat"], "the same concept"),
        (["paths", "dog", "cat", "--hops", "5"], "from 1 to 4"),
        (["paths", "dog", "cat", "--limit", "1001"], "from 1 to 1000"),
    ],
)
def test_a_bad_look_up_gets_one_line(cli, table, arguments, message):
    status, out, errors = cli("graph", *arguments, "--graph", table)
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert message in errors


@pytest.mark.parametrize("seed", range(25))
def test_paths_equal_networkx(tmp_path, seed):
    draw = random.Random(seed)
    facts = random_facts(seed, concepts=25, facts=draw.choice([30, 60, 120]))
    weights = {fact: draw.choice([-1, 0.5, 1, 1, 2, 3.25]) for fact in facts}
    graph = open_graph(write_table(tmp_path / "f.tsv", [(*f, w) for f, w in weights.items()]))
    relations = draw.sample(graph.relations, draw.choice([0, 0, 4]))
    start, end = map(graph.concept, draw.sample(range(len(graph)), 2))
    hops, limit = draw.choice([1, 2, 3, 4, 4, 4]), draw.choice([3, 20, 1000])
    twin = nx.MultiGraph()
    twin.add_nodes_from([start, end])
    twin.add_edges_from((*f[1:], f, {}) for f in weights if not relations or f[0] in relations)
    paths = nx.all_simple_edge_paths(twin, start, end, hops)
    every = [tuple(fact for _, _, fact in path) for path in paths]

    def rank(path):
        return len(path), -sum(map(weights.get, path))

    result = graph.find_paths(start, end, relations=relations, hops=hops, limit=limit)
    found = [tuple(fact[:3] for fact in plain(path.facts)) for path in result.paths]
    assert list(map(rank, found)) == sorted(map(rank, every))[:limit]
    assert len(set(found) & set(every)) == len(found)
    for path in result.paths:
        assert (path.concepts[0], path.concepts[-1]) == (start, end)
        steps = map(set, nx.utils.pairwise(path.concepts))
        assert list(steps) == [{fact.head, fact.tail} for fact in path.facts]


def test_the_commands_show_what_python_returns(cli, table):
    graph = gumption.open_graph(table)
    assert type(graph) is type(gumption.Gumption(table).graph)
    with pytest.raises(InputError, match="direction"):
        graph.find_neighbors("dog", direction="up")
    for arguments, result, line in [
        (["neighbors", "dog"], graph.find_neighbors("dog"), "0.10  dog -CapableOf-> bark"),
        (["paths", "dog", "cats"], graph.find_paths("dog", "cats"), "dog -IsA-> pet <-IsA- cat"),
        (["paths", "dog", "tin"], graph.find_paths("dog", "tin"), "No path of length 4 or less"),
    ]:
        status, out, _ = cli("graph", *arguments, "--graph", table)
        assert (status, line in out) == (0, True)
        _, out, _ = cli("graph", *arguments, "--graph", table, "--json")
        assert json.loads(out) == json.loads(json.dumps(result.to_dict()))


def test_a_look_up_imports_nothing_heavy(table):
    open_graph(table)
    command = [sys.executable, "-X", "importtime", "-m", "gumption", "graph", "paths", "dog", "cat"]
    done = subprocess.run([*command, "--graph", table], capture_output=True, text=True, check=True)
    imported = {line.rpartition(" ")[2] for line in done.stderr.splitlines()}
    assert imported & {"numpy", "numba", "polars", "torch"} == {"numpy"}
