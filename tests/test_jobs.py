"""File jobs and frames. Most run on an engine without models."""

import csv
import json
import os
import resource
import subprocess
import sys
import tracemalloc

import fakes
import openpyxl
import pytest
from filelock import FileLock

import gumption
from gumption.data.inputs import Item
from gumption.jobs.batches import in_batches
from gumption.jobs.files import Job
from gumption.jobs.tasks import Task
from gumption.storage import Format
from gumption.tables import Source

COMMAND = [sys.executable, fakes.__file__]
ROWS = [f"Row {number}." for number in range(1, 301)]


@pytest.fixture
def run(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("gumption.cli.ask.Gumption", fakes.Engine)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("\n".join(ROWS))
    return lambda line: cli(*line.split())


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def is_whole(path):
    found = [(row["statement"], float(row["plausibility"])) for row in read_csv(path)]
    return found == [(text, fakes.plausibility(text)) for text in ROWS]


def stopped(tmp_path, how, arguments="explain --input in.txt --output out.csv"):
    settings = os.environ | {"FAKE_STOP": f"{how} {tmp_path / 'stopped'}"}
    command = [*COMMAND, *arguments.split()]
    return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)


def test_a_curator_gets_their_table_back_with_our_columns(run, tmp_path):
    (tmp_path / "in.csv").write_text("ID;Text;Explanation\n007;Ice is hot.;mine\n008;;x\n009;Hi;\n")
    status, out, errors = run("explain --input in.csv --output out.xlsx")
    assert (status, out) == (1, "")
    assert "Wrote out.xlsx. 3 rows: 1 sensible, 1 nonsense, 1 failed." in errors
    header, hot, empty, fine = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert " ".join(header) == (
        "ID Text Explanation verdict plausibility worst_sentence gumption_explanation "
        "bridge_concepts paths graph error"
    )
    assert hot[:4] == ("007", "Ice is hot.", "mine", "nonsense")
    assert hot[6:] == ("=Ice is cold.", "cold", "ice -HasProperty-> cold", "toy", None)
    assert (empty[0], empty[-1], fine[3]) == ("008", "row 2: the statement is empty", "sensible")
    assert not list(tmp_path.glob("*.unfinished"))


def test_json_has_one_object_a_row_under_the_users_ids(run, tmp_path):
    (tmp_path / "in.csv").write_text("id,question,choices,answer\n007,Who?,me|you,you\n,Is it?,,\n")
    status, out, _ = run("answer --input in.csv --json -c this -c that")
    found = list(map(json.loads, out.splitlines()))
    assert [(each["id"], each["answer"]) for each in found] == [("007", "me"), ("2", "this")]
    assert (status, run("answer --input in.csv --output out.jsonl")[0]) == (0, 0)
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["answer"], first["gumption_answer"]) == ("you", "me")
    assert first["probabilities"] == found[0]["probabilities"]


def test_a_comve_pair_takes_its_less_plausible_statement(run, tmp_path):
    (tmp_path / "in.csv").write_text("id,sent0,sent1\n4,Ice is cold,Ice is hot\n5,Hi,\n6,hot,No\n")
    first, second, third = map(json.loads, run("check --input in.csv --json")[1].splitlines())
    assert (first["worst_sentence"], third["worst_sentence"]) == ("Ice is hot", "hot")
    assert second == {"id": "5", "error": "row 2: the statement is empty"}


def test_nothing_is_overwritten_unasked_and_wrong_usage_gets_one_line(run, tmp_path):
    (tmp_path / "out.csv").write_text("text\nmine\n")
    (tmp_path / "empty.csv").write_text("text\n")
    for message, line in {
        "replace it with --overwrite": "--input in.txt --output out.csv",
        "nothing to resume": "--input in.txt --output out.csv --resume",
        "is the input": "--input out.csv --output ./out.csv --overwrite",
        "has no rows": "--input empty.csv --output out.csv --overwrite",
        "cannot read absent": "--input absent --output new.csv",
        "end it in .csv": "--input in.txt --output out.doc",
        "no folder": "--input in.txt --output absent/out.csv",
        "either text": "Hi --input in.txt",
        "--output needs --input": "Hi --output new.csv",
        "--resume needs --output": "--input in.txt --resume",
    }.items():
        status, out, errors = run(f"check {line}")
        assert (status, out, errors.count("\n")) == (2, "", 1), errors
        assert message in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "in.txt", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "text\nmine\n"
    assert run("check --input in.txt --output out.csv --overwrite")[0] == 0
    assert is_whole(tmp_path / "out.csv")


def test_two_runs_cannot_write_one_output(run, tmp_path):
    with FileLock(tmp_path / "out.csv.unfinished" / "lock"):
        assert "another run" in run("check --input in.txt --output out.csv --resume")[2]


@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_job_resumes_with_no_row_lost_or_doubled(run, tmp_path, how, status):
    (tmp_path / "out.csv").write_text("old")
    done = stopped(tmp_path, how, "explain --input in.txt --output out.csv --overwrite")
    assert (done.returncode, "--resume" in done.stderr) == (status, how == "SIGINT"), done.stderr
    assert (tmp_path / "out.csv").read_text() == "old"
    with (tmp_path / "out.csv.unfinished" / "results.jsonl").open("a") as journal:
        journal.write('{"id": "49", "state')
    assert "go on with --resume" in run("explain --input in.txt --output out.csv")[2]
    status, _, errors = run("explain --input in.txt --output out.csv --resume")
    assert (status, errors.splitlines()[0]) == (0, "Resuming after row 48 of 300.")
    assert is_whole(tmp_path / "out.csv")


def test_resuming_is_refused_after_any_change(run, tmp_path):
    stopped(tmp_path, "SIGKILL")
    (tmp_path / "other.txt").write_text("\n".join(reversed(ROWS)))
    with Format("answerer", 1).write(tmp_path / "model", {}):
        pass
    for changed, line in [
        ("input", "--input other.txt"), ("model", "--model model"), ("graph", "--facts mine.tsv"),
        ("graph", "--block mine.tsv"), ("options", "--threshold 0.2"),
    ]:  # fmt: skip
        status, _, errors = run(f"explain --input in.txt --output out.csv --resume {line}")
        assert (status, f"the {changed} changed" in errors) == (2, True), errors
    assert run("explain --input in.txt --output out.csv --overwrite")[0] == 0
    assert is_whole(tmp_path / "out.csv")


@pytest.mark.parametrize(("room", "width"), [(10_000, 1), (100_000, 1000)])
def test_a_full_disk_loses_nothing(run, tmp_path, room, width):
    """The disk fills while results are being saved, or while the output is being written."""
    (tmp_path / "in.csv").write_text(
        "statement,note\n" + "".join(f"{t},{'x' * width}\n" for t in ROWS)
    )
    line = "check --input in.csv --output out.csv"
    done = subprocess.run(
        [*COMMAND, *line.split()], capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )  # fmt: skip
    assert (done.returncode, done.stderr.count("\n"), "--resume" in done.stderr) == (2, 1, True)
    assert not (tmp_path / "out.csv").exists()
    assert run(f"{line} --resume")[0] == 0
    assert is_whole(tmp_path / "out.csv")


def test_a_slow_pipe_gets_each_result_without_waiting_for_more(run, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "check", "--input", "-", "--json"], **pipes) as process:
        for text in ("Ice is hot.", "Un café"):
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["statement"] == text
    assert process.returncode == 0
    command = [*COMMAND, "check", "--input", "-", "--output", "out.csv"]
    subprocess.run(command, input="\n".join(ROWS).encode("utf-16"), check=True)
    assert is_whole(tmp_path / "out.csv")


def test_batches_start_small_and_grow():
    sizes = list(map(len, in_batches(Item(n, "", ["Hi"]) for n in range(2000))))
    assert (sizes[0], max(sizes), sum(sizes)) == (16, 512, 2000)


@pytest.mark.parametrize(("given", "wanted"), [("csv", "xlsx"), ("json", "jsonl")])
def test_memory_does_not_grow_with_the_file(tmp_path, given, wanted):
    def peak(rows):
        text, path = "word " * 200, tmp_path / f"{rows}.{given}"
        path.write_text(
            json.dumps([text] * rows) if given == "json" else "text\n" + f"{text}\n" * rows
        )
        tracemalloc.start()
        Job(Task("check"), fakes.Engine).write(Source.of(path), tmp_path / f"out{rows}.{wanted}")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1)  # for the imports
    assert peak(3100) - peak(1600) < 400_000  # the file is 1.5 MB longer


def test_frames_get_the_same_columns_and_missing_text_gets_an_error():
    import datasets
    import pandas as pd
    import polars as pl

    engine, texts = fakes.Engine(), ["Hi", "Ho", "Ice is hot.", None]
    missing = "the statement is missing"
    frame = pd.DataFrame(
        {"text": [*texts, float("nan"), pd.NA], "verdict": 0}, index=[5] * 6, dtype=object
    )
    found = gumption.annotate(frame, "explain", engine=engine)
    assert list(frame) == ["text", "verdict"]
    assert found.gumption_verdict.tolist()[:3] == ["sensible", "sensible", "nonsense"]
    assert found.error.dropna().tolist() == [f"row {n}: {missing}" for n in (4, 5, 6)]
    assert found.plausibility.isna().sum() == 3

    found = gumption.annotate(
        pl.DataFrame({"said": texts}), "explain", column="said", engine=engine
    )
    assert found["explanation"].to_list() == [None, None, "=Ice is cold.", None]
    assert found["worst_sentence"].dtype == pl.String

    data = datasets.Dataset.from_dict({"text": texts}).map(
        lambda batch: gumption.annotate(batch, "explain", engine=engine), batched=True, batch_size=2
    )
    assert list(data["explanation"]) == ["", "", "=Ice is cold.", ""]
    assert missing in data[3]["error"]
    assert data.column_names[1:] == found.columns[1:]

    asked = pl.DataFrame({"question": ["Who?", "Is it?"], "choices": [["me", "you"], None]})
    for frame in (asked, asked.to_pandas()):
        assert list(gumption.annotate(frame, "answer", engine=engine)["answer"]) == ["me", "yes"]


def test_a_file_gives_the_models_own_results(cli, engine, models, files, tmp_path):
    texts = ["He eats rock.", "rock " * 600, "She eats bread. Tom eats ice."]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    own = [
        "--model",
        models[0],
        "--model",
        models[1],
        "--graph",
        files["facts"],
        "--force",
        "--json",
    ]
    status, out, _ = cli(
        "explain", "--input", tmp_path / "in.txt", "--output", tmp_path / "a.csv", *own
    )
    assert (status, out) == cli("explain", *map(str.strip, texts), *own)[:2]
    first, second, _ = read_csv(tmp_path / "a.csv")
    assert "->" in first["paths"] or "<-" in first["paths"]
    assert "row 2: the sentence has 600 tokens" in second["error"]
