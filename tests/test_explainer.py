import pytest
import torch
import toys
from torch.nn.functional import layer_norm
from torch.testing import assert_close

from gumption.backbone.decoding import Hypothesis
from gumption.backbone.hub import Source
from gumption.data.examples import Explained
from gumption.explainer import model as explainer_module
from gumption.explainer.losses import choose_targets, joint_loss
from gumption.explainer.model import Explainer
from gumption.explainer.routing import describe_bridges, select_concepts
from gumption.graph.catalog import open_graph
from gumption.training.recipes import load_recipe


def untrained(backbone, **changes):
    settings = {"precision": "float32", "fine_tune": False, "lora_rank": 2} | changes
    torch.manual_seed(0)
    model = Explainer(load_recipe("bridge-paper", settings), Source(str(backbone)), toys.CPU, {})
    for weight in model.extractor.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return model.eval()


@pytest.fixture
def graph(tmp_path):
    return open_graph(toys.write_table(tmp_path / "facts.tsv", toys.random_facts(0)))


@pytest.mark.parametrize("pooling", ["max", "mean"])
def test_folded_scores_equal_the_papers_equations(t5, graph, pooling):
    model = untrained(t5, pooling=pooling)
    net, backbone, width = model.extractor, model.backbone, 48
    reading = model.read("word1 and word2", graph)
    scores = net([model.read("word7", graph), reading], backbone)[1]

    pool = torch.amax if pooling == "max" else torch.mean
    states = layer_norm(backbone.encode([reading.tokens])[0], (width,))
    fused = []
    for member, distance in enumerate(reading.subgraph.distances):
        ids = torch.tensor(backbone.tokenizer.encode(reading.concept(member)))
        tokens = layer_norm(backbone.embed(ids), (width,))
        both, of_state, of_token = net.similarity[2] + width**-0.5, *net.similarity[[1, 0]]
        similarity = torch.stack(
            [
                torch.stack([t @ of_token + h @ of_state + t * h @ both for h in states])
                for t in tokens
            ]
        )
        attended = similarity.softmax(1) @ states
        summary = similarity.amax(1).softmax(0) @ tokens
        parts = torch.cat([tokens, attended, tokens * attended, tokens * summary], 1)
        fused.append(torch.cat([net.text @ pool(parts, 0) / width**0.5, net.distance[distance]]))
    query = net.query(pool(states, 0)).view(7, width) / width**0.5
    head, tail, bridge = (torch.cat([query[part], query[part + 3]]) for part in range(3))

    subgraph = reading.subgraph
    triples = [
        torch.cat([fused[h], net.relation[r], fused[t]]) @ torch.cat([head, query[6], tail])
        for h, r, t in zip(subgraph.heads, subgraph.relations, subgraph.tails, strict=True)
    ]
    close = {"atol": 1e-3, "rtol": 1e-3}
    found = scores.score_triples(subgraph, slice(None))
    assert_close(found, torch.stack(triples) + net.prior[:2].sum(), **close)
    assert_close(scores.as_bridge, torch.stack(fused) @ bridge + net.prior[2], **close)


@pytest.mark.parametrize(
    "ablation",
    [
        {"context_embedding": False}, {"distance_embedding": False}, {"path_routing": False},
        {"hops": 2}, {"hops": 1}, {"concepts": 0},
    ],
    ids=str,
)  # fmt: skip
def test_each_ablation_changes_the_loss(t5, graph, ablation):
    batch = [(Explained("word1 word2", "", ("word3 word4", "word5")), graph)]
    full, ablated = (untrained(t5, routed=5, breadth=8, **each) for each in ({}, ablation))
    losses = [joint_loss(model, batch).total(model.recipe) for model in (full, ablated)]
    assert losses[1].isfinite()
    assert abs(losses[0] - losses[1]) > 1e-3


def test_gpt2_shares_its_weights_between_extraction_and_generation(gpt2, graph):
    model = untrained(gpt2, fine_tune=True, lora_rank=0)
    losses = joint_loss(model, [(Explained("word1 word2", "", ("word3 word4",)), graph)])
    shared = model.backbone.model.transformer.h[0].attn.c_attn.weight
    for loss in losses.generation, losses.triple, losses.concept:
        assert torch.autograd.grad(loss, shared, retain_graph=True)[0].abs().sum() > 0


@pytest.mark.parametrize("seed", range(4))
def test_every_path_is_made_of_stored_facts_from_a_source_to_its_bridge(t5, tmp_path, seed):
    facts = toys.random_facts(seed)
    model = untrained(t5, breadth=6)
    reading = model.read("word1 word2", open_graph(toys.write_table(tmp_path / "f.tsv", facts)))
    (extraction,) = model.extract([reading])
    bridges = describe_bridges(reading, extraction, extraction.active)
    assert {len(bridge.paths[0].edges) for bridge in bridges} >= {1, 2}
    for bridge in bridges:
        scores = [path.score for path in bridge.paths]
        assert scores == pytest.approx(sorted(scores, reverse=True))
        for path in bridge.paths:
            at = bridge.concept
            for edge in reversed(path.edges):
                assert (edge.relation, edge.head, edge.tail) in facts
                (at,) = {edge.head, edge.tail} - {at}
            assert at in ("word1", "word2")


def test_bridge_concepts_are_neither_the_statements_words_nor_repeats(t5, tmp_path):
    tails = ["lead", "singers", "tooth", "teeth", "band"]
    facts = [("RelatedTo", "lead singer", tail) for tail in tails]
    graph = open_graph(toys.write_table(tmp_path / "facts.tsv", facts))
    reading = untrained(t5).read("The lead singer", graph)
    picks = select_concepts(reading, range(1, 6), 3)
    assert list(map(reading.concept, picks)) == ["band", "teeth"]


def test_the_generator_takes_the_selected_concepts(engine, monkeypatch):
    model, seen = engine.explainer, []
    monkeypatch.setattr(
        model, "generate", lambda texts, sources, margin: seen.extend(sources) or [""]
    )
    (found,) = model.explain(["He eats rock."], engine.graph)
    concepts = " ".join(bridge.concept for bridge in found.bridge_concepts)
    assert found.bridge_concepts
    assert model.backbone.tokenizer.decode(seen[0]) == f"He eats rock. | {concepts}"


def test_an_echo_is_taken_only_when_no_other_beam_ended(t5, monkeypatch):
    model = untrained(t5, reject_echoes=True)
    beams = [
        [("rock is hard", True), ("too dry", True)],
        [("not rock", True), ("too dry", True)],
        [("not rock", True), ("too dry", False)],
    ]
    found = [
        [Hypothesis(model.backbone.tokenizer.encode(t), -1, end) for t, end in b] for b in beams
    ]
    monkeypatch.setattr(explainer_module, "beam_search", lambda *arguments: found)
    assert model.generate(["rock"] * 3, [[1]] * 3) == ["rock is hard", "too dry", "not rock"]


def test_only_an_echo_is_searched_for_again_without_the_margin(t5, engine, monkeypatch):
    model, margins = untrained(t5, reject_echoes=True, beam_margin=1.0), []

    def search(backbone, sources, *settings):
        margins.extend([settings[-1]] * len(sources))
        text = "too dry" if settings[-1] is None else "not rock"
        return [[Hypothesis(backbone.tokenizer.encode(text), -1, True)] for _ in sources]

    monkeypatch.setattr(explainer_module, "beam_search", search)
    found = model.explain(["He eats ice.", "He eats rock."], engine.graph)
    assert [each.explanation for each in found] == ["not rock", "too dry"]
    assert margins == [1.0, 1.0, None]


def test_the_most_informative_reference_is_the_target():
    references = ("Pigs cannot fly", "Pigs are pink", "pigs lack wings", "Flying needs big wings")
    example, recipe = Explained("Pigs fly", "", references), load_recipe("explainer", {})
    assert choose_targets(example, recipe) == ["Pigs lack wings."]
    assert choose_targets(example, load_recipe("bridge-paper", {})) == list(references)
