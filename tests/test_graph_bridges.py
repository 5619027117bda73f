import toys

import gumption


def test_a_users_fact_becomes_a_bridge_concept_beside_a_hub(models, tmp_path):
    crowd = [("RelatedTo", "rock", f"word{number}") for number in range(1000)]
    graph = toys.write_table(tmp_path / "graph.tsv", [*toys.FACTS, *crowd])
    own = toys.write_table(tmp_path / "own.tsv", [("MadeOf", "rock", "zorb")])
    engine = gumption.Gumption(graph, models, precision="float32", facts=own)
    first, *others = engine.explain("He eats rock.", force=True).bridge_concepts
    (edge,) = first.paths[0].edges
    assert (edge.head, edge.relation, edge.tail, len(others)) == ("rock", "MadeOf", "zorb", 2)
