import json
import logging
import os
import socket
import subprocess
import sys
from itertools import cycle, product
from types import SimpleNamespace

import pytest
import torch
import toys
from safetensors.torch import load_file

import gumption
from gumption.backbone.decoding import Hypothesis
from gumption.data.examples import Explained, Labelled, Question, hold_out
from gumption.errors import InputError, StorageError
from gumption.explainer.model import Explainer
from gumption.storage import Format
from gumption.training import distil
from gumption.training.loop import Stage, Stepper, fit
from gumption.training.recipes import NAMED, load_recipe


def weights(folder):
    return load_file(folder / "weights.safetensors")


def interrupt_after(monkeypatch, steps):
    step, left = Stepper.step, iter(range(steps))

    def counted(self, number):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr(Stepper, "step", counted)


@pytest.mark.parametrize("kind", ["explainer", "gpt2", "answerer"])
def test_a_resumed_run_equals_an_unbroken_one(
    kind, tmp_path, monkeypatch, train_explainer, train_answerer, gpt2
):
    train = train_answerer if kind == "answerer" else train_explainer
    settings = {"epochs": 3, "checkpoint_every": 2, "validations": 2}
    if kind == "gpt2":
        settings |= {"recipe": "bridge-paper", "backbone": str(gpt2)}
    figures = train(tmp_path / "whole", **settings)
    for attempt in range(20):
        with monkeypatch.context() as patch:
            interrupt_after(patch, 5)
            try:
                resumed = train(tmp_path / "broken", resume=attempt > 0, **settings)
                break
            except KeyboardInterrupt:
                continue
    assert attempt >= 1
    assert resumed == figures
    torch.testing.assert_close(
        weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]


def test_resume_refuses_another_run_and_a_new_run_refuses_to_overwrite(
    tmp_path, monkeypatch, train_explainer
):
    with pytest.raises(InputError, match="nothing to resume"):
        train_explainer(tmp_path / "model", resume=True)
    interrupt_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        train_explainer(tmp_path / "model")
    with pytest.raises(InputError, match="different learning_rate"):
        train_explainer(tmp_path / "model", resume=True, learning_rate=0.5)
    with pytest.raises(InputError, match="unfinished run"):
        train_explainer(tmp_path / "model")
    with pytest.raises(InputError, match="in use"):
        train_explainer(tmp_path)


def test_the_best_checkpoint_is_kept(tmp_path, models):
    model = Explainer.load(models[0], precision="float32")
    model.recipe = model.recipe.model_copy(update={"validations": 3})
    weight, scores, seen = model.extractor.prior, iter([1, 5, 2]), []

    def validate():
        seen.append(weight.clone())
        return next(scores), {"round": len(seen)}

    stage = Stage("toy", [[0]] * 3, [([weight], 0.1)], lambda batch: weight.sum(), validate)
    assert fit(model, stage, tmp_path, tmp_path / "out") == {"round": 2}
    assert torch.equal(weights(tmp_path / "out")["extractor.prior"], seen[1])
    assert torch.equal(weight, seen[1])
    assert not torch.equal(weight, seen[2])


def test_a_failed_save_leaves_the_old_folder_whole(tmp_path):
    kind = Format("toy", 1)
    with kind.write(tmp_path / "folder", {"n": 1}) as draft:
        (draft / "file").write_text("old")
    with pytest.raises(OSError, match="full"), kind.write(tmp_path / "folder", {}, replace=True):
        raise OSError("full")
    assert kind.open(tmp_path / "folder")["n"] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


def test_a_new_save_keeps_the_users_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with Format("toy", 1).write(tmp_path, {"n": 2}, replace=True):
        pass
    assert Format("toy", 1).open(tmp_path)["n"] == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_further_training_never_keeps_a_stale_calibration(tmp_path, models, train_answerer, files):
    train_answerer(tmp_path / "more", model=models[1], data=files["questions"], tune_shared=True)
    with pytest.raises(InputError, match="cannot check"):
        gumption.Gumption(model=tmp_path / "more").check("He eats rock.")


def test_further_training_leaves_other_kinds_of_question_as_they_were(
    tmp_path, models, train_answerer, files, engine
):
    figures = train_answerer(tmp_path / "more", model=models[1], data=files["questions"])
    assert list(figures) == ["before: accuracy", "accuracy"]
    more = gumption.Gumption(model=tmp_path / "more", device=toys.DEVICE, precision="float32")
    assert more.check("He eats rock.") == engine.check("He eats rock.")
    assert more.answer("He never eats rock?") != engine.answer("He never eats rock?")
    names = [each["name"] for each in more.answerer.provenance["data"]]
    assert names == ["check.tsv", "questions.tsv", "questions.tsv"]


def test_thresholds_are_refitted_alone_for_a_share_of_nonsense(tmp_path, models, cli):
    rows = [
        (f"Ann eats {x} too.", "bad" if x in toys.THINGS else "fine")
        for x in [*toys.THINGS, *toys.FOODS]
    ]
    data = toys.write_table(tmp_path / "mine.tsv", [("text", "rating"), *rows])
    found = []
    for share in 0.5, 0.05:
        status, out, errors = cli(
            "train", "answerer", "--thresholds-only", "--data", data, "--model", models[1],
            "--label-column", "rating", "--sensible-value", "fine",
            "--set", f"nonsense_share={share}", "--out", tmp_path / str(share),
        )  # fmt: skip
        assert (status, out.split()[:3]) == (0, ["before", "after", "accuracy"]), errors
        torch.testing.assert_close(
            weights(tmp_path / str(share)), weights(models[1]), atol=0, rtol=0
        )
        plausibility = (
            gumption.Gumption(model=tmp_path / str(share)).check("He eats mud.").plausibility
        )
        found.append(plausibility / (1 - plausibility))
    assert found[1] / found[0] == pytest.approx(19, rel=1e-3)


def test_two_processes_match_one(tmp_path, t5, files):
    script = tmp_path / "both.py"
    script.write_text(f"""
import sys, gumption
common = dict(backbone={str(t5)!r}, precision="float32", epochs=1, batch_size=5, validations=1)
gumption.train("answerer", sys.argv[1] + "/answerer", data={str(files["check"])!r}, settings=common)
still = dict(dropout=0, concept_noise=0, lora_layers=".", width=16, max_tokens=4)
gumption.train(
    "explainer", sys.argv[1] + "/explainer", data={str(files["explain"])!r},
    graphs={str(files["facts"])!r}, settings=common | still,
)
""")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
    ]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    local = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    logs = [
        subprocess.run(
            [*command, script, tmp_path / name],
            env=local,
            capture_output=True,
            text=True,
            timeout=150,
        )
        for name, command in {"one": [sys.executable], "two": launch}.items()
    ]
    assert [each.returncode for each in logs] == [0, 0], logs[1].stderr
    for kind in "answerer", "explainer":
        one, two = (weights(tmp_path / name / kind) for name in ("one", "two"))
        gaps = torch.cat([(one[name] - two[name]).abs().flatten() for name in one])
        assert 0 < gaps.mean() < 2e-5  # sums differ in order, and that is all


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with Format("toy", 2).write(tmp_path / "folder", {}):
        pass
    with pytest.raises(StorageError, match="upgrade Gumption"):
        Format("toy", 1).open(tmp_path / "folder")


def test_toy_models_learn_their_tasks(engine, files):
    assert gumption.evaluate(files["explain"], engine=engine).metrics["concept_f1"] > 75
    assert gumption.evaluate(files["check"], engine=engine).metrics["accuracy"] > 75
    assert gumption.evaluate(files["explain"], engine=engine).metrics["bridge_hit_rate"] > 75


def test_a_model_records_where_it_came_from_and_trains_further(
    tmp_path, models, train_answerer, t5
):
    train_answerer(tmp_path / "more", model=models[1], learning_rate=1e-6, skill_rate=1e-6)
    torch.testing.assert_close(weights(tmp_path / "more"), weights(models[1]), atol=1e-4, rtol=0)
    manifest = json.loads((models[0] / "gumption.json").read_text())
    assert (manifest["format"], manifest["backbone"]) == (1, str(t5))
    recorded = manifest["provenance"]["data"] + manifest["provenance"]["graphs"]
    assert [(each["name"], len(each["checksum"])) for each in recorded] == [
        ("explain.tsv", 64), ("facts.tsv", 64),
    ]  # fmt: skip


def test_training_warns_when_the_model_collapses(tmp_path, train_answerer, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("gumption"), "propagate", True)
    # These differ as text and not as tokens, so one answer is all that a model can give.
    texts = [f"Tom {a}{b}{c}?" for a, b, c in product("eéèê", repeat=3)]
    rows = [("question", "answer"), *zip(texts, cycle(["yes", "no"]))]
    train_answerer(tmp_path / "model", data=toys.write_table(tmp_path / "noise.tsv", rows))
    assert "collapsed" in caplog.text


def test_one_slice_is_held_out_by_statement_across_data_sets():
    checks = [Labelled(f"s{n}{side}", f"g{n}", side == "a") for n in range(50) for side in "ab"]
    checks += [Labelled(f"s{n}a", f"other{n}", True) for n in range(50)]
    questions = [Question(f"why s{n}b", f"g{n}", (), "yes") for n in range(50)]
    kept, held = hold_out([checks, questions], 8)
    for key in "group", "text":
        trained, unseen = ({getattr(e, key) for own in part for e in own} for part in (kept, held))
        assert trained
        assert unseen
        assert not trained & unseen


@pytest.mark.parametrize("name", NAMED)
def test_a_named_recipe_refuses_unknown_and_bad_settings(name):
    assert load_recipe(name, {"epochs": 7}).epochs == 7
    with pytest.raises(InputError, match=r"epochs \(.*epocs \("):
        load_recipe(name, {"epocs": 7, "epochs": -1})


def test_data_of_the_wrong_kind_or_one_label_is_refused(tmp_path, train_answerer, files):
    with pytest.raises(InputError, match="not data that an answerer"):
        train_answerer(tmp_path / "model", data=files["explain"])
    rows = [("statement", "sensible"), *((food, "yes") for food in toys.FOODS)]
    with pytest.raises(InputError, match="no nonsense statement"):
        train_answerer(tmp_path / "model", data=toys.write_table(tmp_path / "yes.tsv", rows))


def test_distilling_prefers_a_likely_explanation_that_the_critic_believes(
    engine, models, monkeypatch
):
    model = Explainer.load(models[0], precision="float32")
    model.recipe = model.recipe.model_copy(update={"distil_critic": str(models[1])})
    beams = {"He never eats rock.": -1, "rock is food": -2, "rock is hard": -3, "rock is dry": -9}
    found = [Hypothesis(model.backbone.tokenizer.encode(t), p, True) for t, p in beams.items()]
    monkeypatch.setattr(distil, "beam_search", lambda *arguments: [found])

    def reply(critic, queries):
        return [SimpleNamespace(log_odds=-4 if "food" in q.text else 4) for q in queries]

    monkeypatch.setattr(distil, "reply", reply)
    batch = [(Explained("He eats rock.", "", ("no",)), engine.graph)]
    (((example, _),),) = distil.distilled(model, [batch])
    assert example.preferred == "rock is hard"


def test_distilling_needs_a_trained_model_and_keeps_what_it_knew(tmp_path, models, train_explainer):
    settings = {"distil_beams": 3, "distil_critic": str(models[1]), "fine_tune": True}
    with pytest.raises(InputError, match="needs a trained model"):
        train_explainer(tmp_path / "fresh", **settings)
    assert train_explainer(tmp_path / "more", model=models[0], **settings)["concept_f1"] > 50
