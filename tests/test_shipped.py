"""A few cases on the shipped models. The first run downloads their backbone."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
from toys import write_table

import gumption
from gumption.backbone.int8 import weight_limit
from gumption.data.files import load_examples
from gumption.storage import ASSETS
from gumption.training.recipes import load_recipe

TOOTHPASTE = "He eats his chips with toothpaste."
ROOT = Path(__file__).parents[1]


def test_the_first_example_is_explained_from_stored_facts():
    result = gumption.explain(TOOTHPASTE)
    assert (result.verdict, result.graph) == ("nonsense", "starter")
    assert "toothpaste" in result.explanation.lower()
    facts = set((ASSETS / "starter-facts.tsv").read_text().splitlines())
    edges = [e for bridge in result.bridge_concepts for path in bridge.paths for e in path.edges]
    assert len(result.bridge_concepts) == 3
    assert {f"{edge.relation}\t{edge.head}\t{edge.tail}" for edge in edges} <= facts


def test_another_graph_changes_what_is_written(tmp_path):
    written = set()
    for tails in ("heavy", "lift", "weight"), ("wild", "jungle", "dangerous"):
        facts = write_table(
            tmp_path / f"{tails[0]}.tsv", [("RelatedTo", "tiger", t) for t in tails]
        )
        result = gumption.Gumption(facts).explain("She carried a tiger to school.", force=True)
        assert {bridge.concept for bridge in result.bridge_concepts} == set(tails)
        written.add(result.explanation)
    assert len(written) == 2


def test_ordinary_sentences_draw_no_objection():
    texts = ["A cow cannot climb a ladder.", "Please send the invoice by Friday.", "Is it raining?"]
    assert [result.explanation for result in gumption.explain(texts)] == [None] * 3


def test_questions_are_answered():
    assert gumption.answer("Where is milk kept?", ["oven", "fridge"]).answer == "fridge"
    others = "oven shoe cloud river piano garden pocket chimney library engine".split()
    assert gumption.answer("Where is milk kept cold?", [*others, "fridge"]).answer == "fridge"
    assert [each.answer for each in gumption.answer(["Can fish swim?", "Can pigs fly?"])] == [
        "yes",
        "no",
    ]


@pytest.mark.parametrize(
    ("question", "skills", "word"),
    [
        ("A dog never needs water?", {"negation", "plausibility"}, "never"),
        ("Is an elephant bigger than a mouse?", {"comparison"}, "than"),
        ("Do people eat dinner before breakfast?", {"temporal"}, "before"),
    ],
)
def test_skills_and_focus_follow_the_question(question, skills, word):
    result = gumption.answer(question)
    assert max(result.skills, key=result.skills.get) in skills
    assert word in [each.word for each in result.focus[:2]]


def test_a_row_does_not_depend_on_the_rows_beside_it():
    if not weight_limit():
        pytest.skip("this CPU does not compute in int8")
    texts = [example.text for example in load_examples("everyday-styles", "train")[::50]]
    alone = [gumption.check(text).plausibility for text in texts]
    assert [each.plausibility for each in gumption.check(texts)] == pytest.approx(alone, abs=0.002)


def test_both_models_share_one_backbone():
    engine = gumption.Gumption()
    assert engine.explainer.backbone is engine.answerer.backbone


def test_after_the_first_run_it_works_offline_and_without_transformers():
    wanted = gumption.explain(TOOTHPASTE).explanation
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "gumption",
        "explain",
        "--json",
        TOOTHPASTE,
    ]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, env=offline, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["explanation"] == wanted
    assert not re.search(r" transformers$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("kind", ["explainer", "answerer"])
def test_a_shipped_model_is_small_and_made_by_the_manuals_command(kind):
    assert sum(file.stat().st_size for file in (ASSETS / kind).iterdir()) <= 25_000_000
    manifest = json.loads((ASSETS / kind / "gumption.json").read_text())
    manual = (ROOT / "docs" / "training.md").read_text(encoding="utf-8").replace("\\\n", "")
    (command,) = re.findall(rf"^gumption train {kind} .*--out {kind}\b.*", manual, re.MULTILINE)
    options = list(pairwise(shlex.split(command)))
    changes = tomllib.loads("\n".join(value for option, value in options if option == "--set"))
    if data := [value for option, value in options if option == "--data"]:
        changes["data"] = data
    recipe = load_recipe(kind, changes, further="--model" in command)
    assert type(recipe)(**manifest["recipe"]) == recipe


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
