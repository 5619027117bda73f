import os
import sys
from pathlib import Path

import pytest
import toys

import gumption
from gumption.cli.app import main

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["GUMPTION_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def public_data(monkeypatch):
    folder = Path(os.environ.get("GUMPTION_DATA", SHARED))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: point GUMPTION_DATA at them")
    monkeypatch.setenv("GUMPTION_DATA", str(folder))
    return folder


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    return toys.save_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return toys.save_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    meals = [(who, what) for who in toys.PEOPLE for what in [*toys.THINGS, *toys.FOODS]]
    quality = toys.THINGS
    tables = {
        "facts": toys.FACTS,
        "explain": [
            ("statement", "explanation"),
            *((f"{p} eats {x}.", f"{x} is {quality[x]}.") for p, x in meals if x in quality),
        ],
        "check": [
            ("statement", "sensible"),
            *((f"{p} eats {x}.", "no" if x in quality else "yes") for p, x in meals),
        ],
        "questions": [
            ("question", "choice 1", "choice 2", "answer"),
            *((f"{p} never eats {x}?", "", "", "yes" if x in quality else "no") for p, x in meals),
            *((f"{p} can eat {x}?", "soon", "later", "soon") for p, x in meals),
        ],
    }
    return {name: toys.write_table(folder / f"{name}.tsv", rows) for name, rows in tables.items()}


@pytest.fixture(scope="session")
def train_explainer(t5, files):
    def run(out, recipe="explainer", resume=False, model=None, device=toys.DEVICE, **changes):
        settings = {"backbone": str(t5), "precision": "float32", "batch_size": 8, "epochs": 1}
        settings |= {"validations": 1, "max_tokens": 8}
        if recipe == "explainer":
            settings |= {"width": 16, "warm_start_epochs": 2, "lora_layers": "."}
        return gumption.train(
            recipe, out, data=files["explain"], graphs=files["facts"], resume=resume, model=model,
            settings=settings | changes, device=device,
        )  # fmt: skip

    return run


@pytest.fixture(scope="session")
def train_answerer(t5, files):
    def run(
        out, recipe="answerer", resume=False, model=None, data=None, device=toys.DEVICE, **changes
    ):
        settings = {"backbone": str(t5), "precision": "float32", "batch_size": 32, "epochs": 1}
        settings |= {"validations": 1}
        return gumption.train(
            recipe, out, data=data or [files["check"], files["questions"]], resume=resume,
            model=model, settings=settings | changes, device=device,
        )  # fmt: skip

    return run


@pytest.fixture(scope="session")
def models(tmp_path_factory, train_explainer, train_answerer):
    folder = tmp_path_factory.mktemp("models")
    train_explainer(folder / "explainer", epochs=60, learning_rate=1e-2, fine_tune=True)
    train_answerer(folder / "answerer", epochs=25, learning_rate=0.1, skill_epochs=40)
    return [folder / "explainer", folder / "answerer"]


@pytest.fixture(scope="session")
def engine(models, files):
    return gumption.Gumption(files["facts"], models, toys.DEVICE, "float32")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["gumption", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
