import json
import random
from collections import Counter

import networkx_retrieval as twin
import numpy as np
import pytest
import xlsxwriter
from test_graph import stored
from toys import random_facts, write_table

import gumption
from gumption.errors import InputError
from gumption.graph import catalog
from gumption.graph.catalog import open_graph
from gumption.graph.grounding import ground
from gumption.graph.relations import SYMMETRIC
from gumption.graph.subgraph import Retriever

BASE = [
    ("IsA", "dog", "pet", 2),
    ("IsA", "whale", "fish", 1),
    ("Synonym", "dog", "hound", 1),
    ("sold in", "t-shirt", "café", 1),
    ("IsA", "c", "letter", 1),
]


@pytest.fixture
def table(tmp_path):
    return lambda name, rows: write_table(tmp_path / f"{name}.tsv", rows)


@pytest.fixture
def edit(table):
    def run(base=BASE, facts=(), block=()):
        given = {"facts": facts, "block": block}
        files = {name: table(name, rows) for name, rows in given.items() if rows}
        return open_graph(table("base", base), **files)

    return run


def forms(relation, head, tail):
    return {(head, relation, tail), *[(tail, relation, head)] * (relation in SYMMETRIC)}


@pytest.mark.parametrize("seed", range(15))
def test_an_edit_equals_arithmetic_on_sets_of_facts(edit, seed):
    draw = random.Random(seed)
    base = random_facts(seed)
    new = [*random_facts(seed + 99, concepts=60, facts=25), *base[:5], ("Eats", "word1", "word70")]
    added = new if seed % 3 else []
    blocked = draw.sample(base + added, 30) if seed % 3 != 1 else []
    blocked = [(r, t, h) if r in SYMMETRIC else (r, h, t) for r, h, t in blocked]
    graph = edit(base, [(*fact, 3) for fact in added], blocked)

    replaced, barred = (set().union(*(forms(*fact) for fact in each)) for each in (added, blocked))
    wanted = {(h, r, t): 1 for r, h, t in base if (h, r, t) not in replaced}
    wanted |= {(h, r, t): 3 for r, h, t in added}
    wanted = {fact: weight for fact, weight in wanted.items() if fact not in barred}
    assert stored(graph) == wanted
    assert len(graph.codes) == 2 * len(wanted)
    assert +Counter(graph.fact_counts) == Counter(relation for _, relation, _ in wanted)
    assert graph.added.tolist() == np.flatnonzero(graph.weights == 3).tolist()
    names = list(map(graph.concept, range(len(graph))))
    assert graph.find(names) == {name: number for number, name in enumerate(names)}

    plain, sources = twin.to_networkx(graph), draw.sample(range(len(graph)), 2)
    members, distances, triples = twin.retrieve(plain, sources, 3, 300)
    found = twin.as_plain(Retriever(graph).retrieve(sources))
    assert (found[1], Counter(found[2])) == (distances, Counter(triples))
    assert found[0] == members or added


def test_facts_meet_the_graph_in_any_spelling(edit):
    facts = [
        ("SoldIn", "T shirt", "Market"),
        ("IsA", "C++", "language"),
        ("SymbolOf", "dog", "luck"),
    ]
    graph = edit(
        facts=facts, block=[("/r/SoldIn", "/c/en/t_shirt/n", "cafe"), ("is a", "C", "letter")]
    )
    assert set(stored(graph)) == {
        ("dog", "IsA", "pet"), ("whale", "IsA", "fish"), ("dog", "Synonym", "hound"),
        ("t-shirt", "sold in", "market"), ("c++", "IsA", "language"), ("dog", "SymbolOf", "luck"),
    }  # fmt: skip


def test_facts_can_come_from_a_workbook(table, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "own.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Head", "Relation", "Tail", "Weight"])
        sheet.write_row(1, 0, ["Dog", "has a", "tail", 2.5])
    graph = open_graph(table("base", BASE), tmp_path / "own.xlsx")
    assert stored(graph)["dog", "HasA", "tail"] == 2.5


def test_a_new_phrase_is_grounded(edit):
    graph = edit(facts=[("UsedFor", "zorb dog feeder", "dog")])
    assert list(map(graph.concept, ground(graph, "Two zorb dog feeders"))) == ["zorb dog feeder"]


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        (("IsA", "fish", "whale"), r"fish -IsA-> whale \(it has whale -IsA-> fish\)"),
        (("IsA", "whales", "fish"), r"\(it has whale -IsA-> fish\)"),
        (("FormOf", "whale", "fish"), "whale -FormOf-> fish"),
        (("IsA", "wale", "fish"), "wale -IsA-> fish$"),
        (("IsA", "dog", "dog"), "dog -IsA-> dog$"),
    ],
)
def test_a_blocked_fact_that_matches_nothing_is_refused_every_time(edit, fact, message):
    for _ in range(2):
        with pytest.raises(InputError, match=f"block.tsv blocks what .*{message}"):
            edit(block=[("IsA", "dog", "pet"), fact])


def test_added_facts_are_retrieved_and_listed_first_beside_a_hub(edit, table):
    base = [
        ("RelatedTo", hub, f"{hub}{number}", 5) for hub in ("dog", "cat") for number in range(700)
    ]
    base += [("RelatedTo", "cat", f"dog{number}", 5) for number in range(700)]
    own = [("Desires", "dog", "zorb"), ("MadeOf", "zorb", "quux"), ("Desires", "cat", "zorb")]

    def reached(graph, **options):
        subgraph = Retriever(graph, hops=2, **options).retrieve(ground(graph, "dogs"))
        return dict(zip(map(graph.concept, subgraph.concepts), subgraph.distances, strict=True))

    assert "zorb" not in reached(edit([*base, own[0]]))  # as an ordinary fact, it loses the tie
    assert "zorb" in reached(edit(base, own[:1]))
    graph = edit(base, own)
    assert (reached(graph)["zorb"], reached(graph)["quux"]) == (1, 2)
    assert len(reached(graph)) == 1 + 2 * 300
    assert list(reached(graph, vocabulary=["dog7"]))[:3] == ["dog", "zorb", "dog7"]
    first, second = graph.find_neighbors("dog", limit=2).facts
    assert (first.tail, first.added, second.added) == ("zorb", True, False)
    assert graph.find_paths("dog", "cat").paths[0].concepts == ("dog", "zorb", "cat")


def test_the_name_and_checksum_cover_every_file_and_the_edit_is_cached(table, monkeypatch):
    base, one, other = table("base", BASE), table("one", BASE[:1]), table("other", BASE[1:2])
    choices = [((), ()), (one, ()), ((), one), (one, other), (other, one), ([one, other], ())]
    graphs = [open_graph(base, *choice) for choice in choices]
    table("one", BASE[2:3])
    assert len({graph.checksum for graph in [*graphs, open_graph(base, one)]}) == 7
    assert graphs[3].name == f"{base} + one.tsv - other.tsv"
    monkeypatch.setattr(catalog, "plan_edit", None)
    assert stored(open_graph(base, other, table("copy", BASE[:1]))) == stored(graphs[4])


def test_a_damaged_cache_is_made_again(edit, tmp_path, monkeypatch):
    monkeypatch.setenv("GUMPTION_HOME", str(tmp_path / "home"))
    before = stored(edit(facts=[("IsA", "cat", "pet")]))
    assert len([file.unlink() for file in tmp_path.glob("home/graphs/*/codes.npy")]) == 2
    assert stored(edit(facts=[("IsA", "cat", "pet")])) == before


def test_the_commands_and_the_engine_take_facts_and_blocks(cli, table, tmp_path):
    base, wrong = table("base", BASE), table("wrong", [("IsA", "whale", "fish")])
    own = table("own", [("IsA", "whale", "mammal"), ("IsA", "dog", "mammal")])
    options = ["--facts", own, "--block", wrong]
    assert json.loads(cli("graph", "info", "--graph", base, *options, "--json")[1])["facts"] == 6
    _, out, _ = cli("graph", "neighbors", "whale", "--graph", base, *options)
    assert out.splitlines()[1:] == ["    1.00  whale -IsA-> mammal  (added)"]
    assert (
        "mammal <-IsA- dog" in cli("graph", "paths", "whale", "dog", "--graph", base, *options)[1]
    )
    assert "does not exist" in cli("graph", "info", "--facts", tmp_path / "absent")[2]

    assert cli("graph", "build", base, "--out", tmp_path / "built", *options)[0] == 0
    graph = gumption.Gumption(base, facts=own, block=wrong).graph
    assert stored(graph) == stored(open_graph(tmp_path / "built")) != stored(open_graph(base))
    again = open_graph(tmp_path / "built", block=table("more", BASE[:1]))
    assert [fact.added for fact in again.find_neighbors("dog").facts] == [True, False]
