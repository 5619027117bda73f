"""A GPU, held to the CPU. Where there is one, the other tests' tiny models use it too."""

import json
import shutil

import pytest
import torch
import toys
from safetensors.torch import load_file

import gumption

pytestmark = pytest.mark.skipif(toys.DEVICE == "cpu", reason="there is no CUDA device")
STATEMENTS = [f"Ann eats {thing}." for thing in [*toys.THINGS, *toys.FOODS]]
QUESTIONS = ["Tom never eats mud?", ("He can eat jam?", ["soon", "later"])]


@pytest.mark.parametrize(("precision", "gap"), [("float32", 1e-3), ("auto", 0.1)])
def test_one_model_gives_the_same_results_on_both(models, files, precision, gap):
    cpu = gumption.Gumption(files["facts"], models, "cpu", "float32")
    gpu = gumption.Gumption(files["facts"], models, toys.DEVICE, precision)
    for wanted, found in zip(*(e.explain(STATEMENTS, force=True) for e in (cpu, gpu)), strict=True):
        assert found.plausibility == pytest.approx(wanted.plausibility, abs=gap)
        if precision == "float32" or wanted.verdict == "nonsense":
            assert found.explanation == wanted.explanation
    for wanted, found in zip(cpu.answer(QUESTIONS), gpu.answer(QUESTIONS), strict=True):
        assert found.probabilities == pytest.approx(wanted.probabilities, abs=gap)


@pytest.mark.parametrize("recipe", ["explainer", "bridge-paper", "answerer", "dscqa-cpu"])
def test_training_reaches_the_same_weights_on_both(
    recipe, tmp_path, train_explainer, train_answerer, gpt2
):
    still = {"dropout": 0, "concept_noise": 0}  # the two draw different random numbers
    if recipe == "bridge-paper":
        config = json.loads((gpt2 / "config.json").read_text())
        backbone = shutil.copytree(gpt2, tmp_path / "gpt2")
        config |= dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0)
        (backbone / "config.json").write_text(json.dumps(config))
        still |= {"backbone": str(backbone), "learning_rate": 1e-3}
    train = train_explainer
    if recipe in ("answerer", "dscqa-cpu"):
        train, still = train_answerer, {"sentence_encoder": "backbone"}
    found = []
    for number, device in enumerate([toys.DEVICE, "cpu"]):
        train(tmp_path / str(number), recipe, device=device, **still)
        found.append(load_file(tmp_path / str(number) / "weights.safetensors"))
    gaps = torch.cat([(found[0][name] - found[1][name]).abs().flatten() for name in found[0]])
    assert gaps.mean() < 2e-5


def test_models_learn_in_the_default_precision(tmp_path, train_explainer, train_answerer, gpt2):
    settings = {"precision": "auto", "epochs": 60, "learning_rate": 1e-2}
    assert train_explainer(tmp_path / "t5", fine_tune=True, **settings)["concept_f1"] > 50
    figures = train_explainer(tmp_path / "gpt2", "bridge-cpu", backbone=str(gpt2), **settings)
    assert figures["loss"] < 5
    figures = train_answerer(tmp_path / "answerer", precision="auto", epochs=25, learning_rate=0.1)
    assert figures["1. check.tsv accuracy"] > 75


def test_the_command_takes_the_device(cli, models, engine):
    status, out, errors = cli(
        "check", "He eats rock.", "--model", models[1], "--device", toys.DEVICE, "--json"
    )
    assert status in (0, 1), errors
    assert json.loads(out)["verdict"] == engine.check("He eats rock.").verdict
