"""The Python API and the command line, on toy models."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

import gumption
from gumption.drawing.text import chain, describe
from gumption.results import Edge, Path


@pytest.fixture
def own(models, files):
    return ["--model", models[0], "--model", models[1], "--graph", files["facts"]]


def test_one_bad_text_raises_and_one_among_many_fails_alone(engine):
    with pytest.raises(gumption.InputError, match="empty"):
        engine.explain(" \u200b")
    texts = ["He eats rock.", "", None, "rock " * 600, "\ud800", "She eats ice."]
    results = engine.explain(iter(texts), force=True)
    assert [each.id for each in results] == list("123456")
    assert [isinstance(each, gumption.Failure) for each in results] == [0, 1, 1, 1, 1, 0]
    assert "row 4: the sentence has 600 tokens; the limit is 512" in results[3].error
    assert results[5].explanation == engine.explain(texts[5], force=True).explanation
    assert engine.check([]) == []


def test_explain_objects_only_to_nonsense_unless_forced(engine):
    assert engine.explain("He eats rock.", threshold=1).explanation
    silent = engine.explain("He eats rock.", threshold=0)
    assert (silent.explanation, silent.bridge_concepts) == (None, ())
    assert engine.explain("He eats rock.", threshold=0, force=True).explanation


def test_a_paragraph_takes_its_worst_sentence(engine):
    sentences = ["She eats bread.", "He eats rock.", "Tom eats soup."]
    alone = min(engine.check(sentences), key=lambda each: each.plausibility)
    result = engine.explain(" ".join(sentences), force=True)
    assert [each.statement for each in result.sentences] == sentences
    assert result.worst_sentence == alone.statement
    assert result.plausibility == pytest.approx(alone.plausibility, abs=1e-4)
    assert result.explanation == engine.explain(alone.statement, force=True).explanation
    assert f"Worst sentence: {alone.statement}" in describe(result)


@pytest.mark.parametrize("text", ["Кошка пьёт молоко.", "12345", "He eats \ue000 rock."])
def test_text_that_cannot_be_judged_is_unsure(engine, text):
    result = engine.check(text, threshold=0.9)
    assert (result.verdict, result.plausibility) == ("unsure", 0.5)


def test_a_statement_with_no_known_concept_is_explained_without_a_path(engine):
    result = engine.explain("Zebras juggle.", force=True)
    assert result.explanation
    assert "No path was found" in describe(result)


def test_a_chain_draws_each_fact_in_its_own_direction():
    edges = Edge("mouth", "UsedFor", "eat", 1), Edge("mouth", "HasA", "tooth", 1)
    assert chain(Path(1, edges), "tooth") == "eat <-UsedFor- mouth -HasA-> tooth"


def test_json_has_the_promised_fields_and_a_failed_row_exits_with_one(cli, own):
    status, out, _ = cli("explain", "He eats rock.", " ", "--force", "--json", *own)
    result, failure = map(json.loads, out.splitlines())
    assert (status, failure) == (1, {"id": "2", "error": "row 2: the statement is empty"})
    assert " ".join(result) == (
        "id statement plausibility verdict explanation graph source_concepts bridge_concepts"
    )
    assert result["source_concepts"] == ["eat", "rock"]
    edge = result["bridge_concepts"][0]["paths"][0]["edges"][0]
    assert list(edge) == ["head", "relation", "tail", "score"]
    status, out, _ = cli("answer", "When?", "-c", "soon", "-c", "later", "--json", *own[:4])
    assert " ".join(json.loads(out)) == "id question answer probabilities skills focus"
    assert status == 0


def test_the_terminal_shows_users_text_as_text(cli, own):
    status, out, _ = cli("check", "He eats [red]rock\x1b[2J.", *own[:4])
    assert (status, out.splitlines()[0]) == (0, "He eats [red]rock [2J.")


def test_what_a_user_can_put_right_gets_one_line(cli, own, models, files, tmp_path):
    damaged = shutil.copytree(models[0], tmp_path / "damaged")
    (damaged / "weights.safetensors").write_bytes(b"cut short")
    for message, arguments in {
        "is empty": ["explain", "", *own],
        "the limit is 512": ["explain", "rock " * 600, *own],
        "does not exist": ["explain", "Hi", "--graph", tmp_path / "absent.tsv"],
        "it does not exist": ["check", "Hi", "--model", tmp_path / "absent"],
        "not a Gumption graph": ["explain", "Hi", "--graph", tmp_path],
        "is damaged": ["explain", "Hi", "--model", damaged, *own[2:]],
        "both explainers": ["explain", "Hi", "--model", damaged, *own],
        "not available": ["check", "Hi", "--device", "abacus", *own[:4]],
        "from 0 to 1": ["check", "Hi", "--threshold", "2"],
        "in use": ["graph", "build", files["facts"], "--out", tmp_path],
        "cannot read": ["graph", "build", tmp_path / "absent", "--out", tmp_path / "new"],
        "neither a file nor": ["train", "absent", "--out", tmp_path / "new"],
    }.items():
        status, out, errors = cli(*arguments)
        assert (status, out, errors.count("\n")) == (2, "", 1), errors
        assert message in errors


def test_an_unreachable_hub_gets_one_line(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # bound and not listening, so connections are refused
        places = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        places["HF_ENDPOINT"] = f"http://127.0.0.1:{unused.getsockname()[1]}"
        done = subprocess.run(
            [sys.executable, "-m", "gumption", "explain", "Ice is hot."],
            env=os.environ | places, capture_output=True, text=True, timeout=120,
        )  # fmt: skip
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "from the Hugging Face hub" in done.stderr


def test_build_train_and_evaluate_from_the_command_line(cli, t5, files, tmp_path):
    status, out, _ = cli("graph", "build", files["facts"], "--out", tmp_path / "graph", "--json")
    assert (status, json.loads(out)["facts"]) == (0, 20)
    (tmp_path / "mine.toml").write_text(cli("recipes", "explainer")[1])
    where = ["--data", files["explain"], "--graph", tmp_path / "graph"]
    changes = ["--backbone", t5, "--set", "epochs=0.5", "--set", "pooling=max"]
    status, _, errors = cli(
        "train", tmp_path / "mine.toml", "--out", tmp_path / "m", *where, *changes
    )
    assert status == 0, errors
    output = ["--output", tmp_path / "out.jsonl", "--json"]
    status, out, _ = cli("evaluate", "--model", tmp_path / "m", *where, *output)
    assert json.loads(out)["metrics"]["path_rate"]["value"] == 100
    assert json.loads(out)["contamination"] == "the model was trained on this data"
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 32


@pytest.mark.parametrize("arguments", [["--help"], ["graph", "info"], ["recipes"], ["--version"]])
def test_light_commands_never_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "gumption", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout
    assert "gumption.cli" in done.stderr
    assert " torch\n" not in done.stderr
