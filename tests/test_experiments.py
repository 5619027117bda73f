import gzip
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import toys
from typer.testing import CliRunner

import gumption
from experiments import records, words
from experiments.__main__ import app
from experiments.baselines.model import train_baseline
from experiments.baselines.networks import END, NETWORKS
from experiments.baselines.recipe import BaselineRecipe
from experiments.counts import COUNTS, write_counts
from experiments.figures import Figures
from experiments.page import write_page
from experiments.plan import BASELINES, BRIDGE_ABLATIONS, DSCQA_ABLATIONS, plan
from experiments.runner import Setup, perform, run_queue
from gumption.backbone.protocol import NO_ADAPTER
from gumption.errors import InputError
from gumption.evaluation.intervals import Difference, Figure
from gumption.training.loop import Stepper
from gumption.training.recipes import load_recipe

MEALS = [(who, what) for who in toys.PEOPLE for what in toys.THINGS]
RUNS = {run.name: run for run in plan()}


def write_data(folder):
    for name in ("eg", "csqa", "csqa2"):
        (folder / name).mkdir()
    for split, meals in (("train", MEALS[:24]), ("val", MEALS[24:]), ("test", MEALS[24:])):
        toys.write_table(folder / f"eg/{split}.source", [[f"{p} eats {x}."] for p, x in meals])
        targets = [(f"{x} is {toys.THINGS[x]} to eat.", f"{x} is not food.") for _, x in meals]
        toys.write_table(folder / f"eg/{split}.target", targets)
        split = {"val": "dev", "test": "test_no_answers"}.get(split, split)
        asked = [f"{p} {('can', 'never')[n % 2]} eat {x}?" for n, (p, x) in enumerate(meals)]
        rows = [{"question": q, "answer": "no" if "can" in q else "yes"} for q in asked]
        packed = gzip.compress("\n".join(map(json.dumps, rows)).encode())
        (folder / f"csqa2/CSQA2_{split}.json.gz").write_bytes(packed)
        choices = [{"label": "A", "text": "soon"}, {"label": "B", "text": "later"}]
        rows = [
            {"question": {"stem": q, "choices": choices}, "answerKey": "AB"["can" in q]}
            for q in asked
        ]
        (folder / f"csqa/{split}_rand_split.jsonl").write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture(scope="module", autouse=True)
def _toy_benchmarks(tmp_path_factory):
    write_data(folder := tmp_path_factory.mktemp("data"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GUMPTION_DATA", str(folder))
        yield


@pytest.fixture(scope="module")
def runs(gpt2, t5, tmp_path_factory):
    """The whole plan, with toy backbones and a step or two each."""
    encoder = toys.save_bert(tmp_path_factory.mktemp("bert"))

    def shrink(run):
        changes = {"precision": "float32", "epochs": 1, "batch_size": 12, "validations": 1}
        if run.data == "eg":
            changes |= {"backbone": str(gpt2), "max_tokens": 6}
            changes |= {"width": 16} if run.base in BASELINES else {}
        else:
            changes |= {"backbone": str(t5), "sentence_encoder": str(encoder)}
        return replace(run, changes={**run.changes, **changes})

    return {name: shrink(run) for name, run in RUNS.items()}


@pytest.fixture
def setup(tmp_path, files):
    return Setup(tmp_path / "results", tmp_path / "work", str(files["facts"]), toys.DEVICE)


@pytest.fixture(scope="module")
def results(runs, files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    setup = Setup(folder / "results", folder / "work", str(files["facts"]), toys.DEVICE)
    assert run_queue(list(runs.values()), [0], setup, perform) == []
    assert run_queue([runs["gpt2"], runs["csqa-prefix"]], [1], setup, perform) == []
    write_counts(setup.results, gumption.open_graph(setup.graph))
    return setup.results


def differences(name, other):
    one, two = (RUNS[each].recipe(0).model_dump() for each in (name, other))
    return {key: value for key, value in one.items() if value != two[key]}


def test_the_plan_starts_with_six_headline_runs_and_fits_twelve_hours():
    assert [run.data for run in plan()[:6]] == ["eg", "eg", "csqa2", "csqa2", "csqa", "csqa"]
    slow = [run.name for n, run in enumerate(plan()) if run.minutes > (60 if n < 6 else 15)]
    assert slow == ["bridge", "csqa2-small-fine-tuning"]  # the runs known to overshoot
    assert sum(run.minutes for run in plan()) <= 12 * 60
    assert len(RUNS) == len(plan())


def test_compared_runs_differ_only_in_what_is_compared():
    assert differences("gpt2", "bridge") == {"concepts": 0}
    for name, changes in BRIDGE_ABLATIONS.items():
        assert differences(f"short-{name}", "short-bridge") == changes
    for data in ("csqa", "csqa2"):
        assert set(differences(f"{data}-prefix", f"{data}-dscqa")) == {
            "dynamic_prefix", "keyword_focus",
        }  # fmt: skip
        for name, changes in DSCQA_ABLATIONS.items():
            assert differences(f"{data}-small-{name}", f"{data}-small-dscqa") == changes


def test_the_paper_plan_uses_the_papers_recipes_untouched():
    by_name = {run.name: run.recipe(0) for run in plan(paper=True)}
    assert by_name["bridge"] == by_name["short-bridge"] == load_recipe("bridge-paper", {})
    assert by_name["csqa2-small-dscqa"] == load_recipe("dscqa-paper", {})


def test_every_run_saves_predictions_that_rescore_and_hold_no_input(results, runs):
    for run in runs.values():
        folder = records.finished(results, run)[0]
        path = folder / "predictions.jsonl"
        saved = records.read_record(folder / "scores.json")[path.name]
        assert gumption.score(path, run.data, run.split).to_dict()["metrics"] == saved["metrics"]
        rows = list(map(json.loads, path.read_text().splitlines()))
        assert set().union(*rows) <= {"id", "explanation", "bridge_concepts", "answer"}
        assert {row.get("answer") for row in rows} <= {None, "A", "B", "yes", "no"}


def test_figure_4_decodes_with_each_number_of_concepts(results):
    for count in (1, 2):
        lines = (results / f"bridge/seed-0/concepts-{count}.jsonl").read_text().splitlines()
        assert {len(json.loads(line)["bridge_concepts"]) for line in lines} == {count}


def test_finished_runs_are_skipped_and_changed_ones_are_not(results, runs, setup):
    started = []
    changed = replace(runs["gpt2"], changes={**runs["gpt2"].changes, "epochs": 2})
    queue, setup = [runs["bridge"], changed], replace(setup, results=results)
    run_queue(queue, [0, 1], setup, lambda run, seed, _: started.append((run.name, seed)))
    assert started == [("gpt2", 0), ("bridge", 1), ("gpt2", 1)]


@pytest.mark.parametrize("name", ["short-bridge", "csqa-dscqa", "memnet"])
def test_a_stopped_run_goes_on_from_its_checkpoint(name, results, runs, setup, monkeypatch):
    run = replace(runs[name], changes={**runs[name].changes, "checkpoint_every": 1})
    taken, step = [], Stepper.step
    warm_start = [0, 1] if name == "short-bridge" else []

    def stopping(self, number):
        taken.append(number)
        if taken == [*warm_start, 0, 1]:
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr(Stepper, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        run_queue([run], [0], setup, perform)
    assert not records.finished(setup.results, run)
    assert run_queue([run], [0], setup, perform) == []
    resumed, unbroken = (
        (folder / name / "seed-0/predictions.jsonl").read_text()
        for folder in (setup.results, results)
    )
    assert resumed == unbroken
    shutil.rmtree(setup.results)  # as if stopped between training and saving
    assert run_queue([run], [0], setup, perform) == []
    assert taken == [*warm_start, 0, 1, 1]


def test_a_failed_run_does_not_stop_the_queue(runs, setup):
    broken = replace(runs["gpt2"], changes={**runs["gpt2"].changes, "backbone": str(setup.work)})
    setup.work.mkdir()
    assert run_queue([broken, runs["seq2seq"]], [0], setup, perform) == ["gpt2"]
    assert list(records.finished(setup.results, runs["seq2seq"])) == [0]


def test_a_run_works_in_a_process_of_its_own(runs, setup):
    assert run_queue([runs["transformer"]], [3], setup) == []
    assert list(records.finished(setup.results, runs["transformer"])) == [3]


@pytest.mark.parametrize("kind", BASELINES)
def test_a_baseline_learns_to_read_its_statement(kind, gpt2, files, tmp_path):
    recipe = BaselineRecipe(
        kind=kind, data=["eg"], backbone=str(gpt2), width=32, layers=1, dropout=0, epochs=70,
        learning_rate=1e-2, validations=1, held_out=1,
    )  # fmt: skip
    model = train_baseline(recipe, gumption.open_graph(files["facts"]), tmp_path, toys.DEVICE)
    found = model.explain([f"Ann eats {thing}." for thing in toys.THINGS])
    assert sum(map(str.startswith, found, toys.THINGS)) >= 6


@pytest.mark.parametrize("kind", BASELINES)
def test_a_baseline_decodes_by_the_probabilities_it_trains_on(kind):
    torch.manual_seed(0)
    network = NETWORKS[kind](BaselineRecipe(kind=kind, data=["eg"], width=16), 20, 4).eval()
    network.bias.data[[0, 2]] = -1e4  # decoding never writes padding or an unknown token
    source, target = [5, 6, END, 21], [7, 8, 9]
    decoding, total = network.start([[3, 4, 5, 6, 7, END], source], NO_ADAPTER), 0
    for parent, last, wanted in zip([1, 0, 0, 0], [END, *target], [*target, END], strict=True):
        logits = decoding.step(torch.tensor([parent]), torch.tensor([last]))
        total -= logits.log_softmax(1)[0, wanted].item()
    assert total / 4 == pytest.approx(network.loss([source], [[target]]).item(), abs=1e-4)
    with_facts, without = (network.read([own])[-1] for own in (source, source[:-1]))
    assert torch.equal(with_facts, without) == (kind != "memnet")


def test_counts_by_hand(results):
    counts = records.read_record(results / COUNTS)
    assert counts["skills"]["csqa dev"]["negation"] == 50
    # Each reference adds one concept, a quality or food, and both are a hop from the statement.
    assert counts["retrieval"]["needed"] == [100, 0, 0, 0]
    assert counts["retrieval"]["whole_size"][0] == 4
    assert counts["retrieval"]["pruned_coverage"][0] == 100


def test_seeds_are_averaged(results, runs):
    figures = Figures(results, list(runs.values()))
    for name, key in (("gpt2", "rougeL"), ("csqa-prefix", "accuracy")):
        each = [figures.of(name, seeds=[seed])[key].value for seed in (0, 1)]
        assert figures.of(name)[key].value == pytest.approx(sum(each) / 2)


def test_the_page_has_every_figure_and_plot(results, runs, tmp_path):
    figures = Figures(results, list(runs.values()))
    write_page(figures, tmp_path / "papers.md")
    page = (tmp_path / "papers.md").read_text()
    assert f"{len(runs)} of the {len(runs)} runs" in page
    assert f"| DSCQA | {words.cell(figures.of('csqa2-dscqa')['accuracy'])} | 59.11 |" in page
    assert "inside the noise (" in page
    assert "Not run" not in page
    plots = sorted(path.name for path in (tmp_path / "papers").iterdir())
    assert plots == ["concepts.png", "hops.png", "prefix-lengths.png"]
    assert all(f"(papers/{name})" in page for name in plots)


@pytest.mark.parametrize("step", [7, 9])
def test_the_page_says_when_compared_runs_kept_different_steps(results, runs, tmp_path, step):
    for name, kept in {"csqa-dscqa": 7, "csqa-prefix": step}.items():  # only one has a seed 1
        path = shutil.copytree(results / name, tmp_path / name) / "seed-0" / "settings.json"
        record = records.read_record(path)
        record["provenance"]["step"] = kept
        records.write_record(path, record)
    write_page(Figures(tmp_path, list(runs.values())), tmp_path / "papers.md")
    said = re.findall("slice chose (.*?)\\.", (tmp_path / "papers.md").read_text())
    assert said == ([] if step == 7 else ["step 7 of `csqa-dscqa` and step 9 of `csqa-prefix`"])


def test_the_page_says_what_was_not_run(tmp_path):
    assert CliRunner().invoke(app, ["report", "--results", str(tmp_path)]).exit_code == 0
    page = (tmp_path / "papers.md").read_text()
    assert "| DSCQA | not run | 59.11 | not run | 68.47 |" in page
    assert "| `learning_rate` | 4e-05 | 0.0001 | 0.0001 |" in page
    assert "inside the noise (" not in page
    assert "![" not in page


def test_findings_claim_only_what_the_figures_show():
    def said(*numbers):
        return words.finding("It", "bleu4", Difference(*numbers[:3], "", numbers[3]))

    assert "it helps" in said(2, 1, 3, 0.01)
    assert "the gain is inside the noise" in said(2, -1, 5, 0.2)
    assert "the gain is inside the noise" in said(2, 0.1, 4, 0.06)
    assert "no gain, and the difference is inside the noise" in said(-1, -3, 1, 0.3)
    assert "does not help" in said(-2, -3, -1, 0.01)
    ours = Figure(16, 15, 17, "")
    assert "not reached" in words.target("", "bleu4", ours, 17.1)
    assert "inside our interval" in words.target("", "bleu4", ours, 16.9)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["run", "absent"], "no run"), (["run", "--paper"], "--results")]
)
def test_the_command_refuses_what_it_cannot_do(arguments, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_no_committed_result_is_outdated_by_the_plan():
    committed = Path(records.__file__).parent / "results"
    current = {path for run in plan() for path in records.finished(committed, run).values()}
    assert current == set(committed.glob("*/seed-*"))
    assert records.read_record(committed / COUNTS)
