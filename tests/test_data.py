import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from gumption.data import downloads
from gumption.data.files import load_examples
from gumption.errors import DownloadError, InputError
from gumption.evaluation import metrics


@pytest.mark.parametrize(
    ("name", "split", "count"),
    [
        ("comve-a", "train", 19_990), ("comve-b", "dev", 997), ("comve-c", "dev", 997),
        ("eg", "test", 992), ("csqa", "dev", 1221), ("csqa2", "train", 9264),
    ],
)  # fmt: skip
def test_benchmarks_have_their_published_sizes(public_data, name, split, count):
    assert len(load_examples(name, split)) == count


def test_comve_a_labels_the_nonsense_and_shares_groups_with_b_and_c(public_data):
    a, b, c = (load_examples(f"comve-{task}", "train") for task in "abc")
    assert [each.sensible for each in a if each.text == c[1].text] == [False]
    assert a[2].group == a[3].group == b[1].group == c[1].group


def test_model_written_explanations_reach_only_the_train_split(public_data):
    assert sum(bool(e.preferred) for e in load_examples("comve-c-plus", "train")) > 9800
    assert load_examples("comve-c-plus", "dev") == load_examples("comve-c", "dev")


def test_downloads_are_checked_and_kept(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"data")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/file"
    sums = {"toy/good": hashlib.sha256(b"data").hexdigest(), "toy/bad": "0" * 64}
    (tmp_path / "list").write_text(
        json.dumps({n: {"url": url, "sha256": s} for n, s in sums.items()})
    )
    monkeypatch.setattr(downloads, "SOURCES", tmp_path / "list")
    monkeypatch.delenv("GUMPTION_DATA", raising=False)
    try:
        downloads.fetch("toy/good")
        with pytest.raises(DownloadError, match="does not match"):
            downloads.fetch("toy/bad")
    finally:
        server.shutdown()
        server.server_close()
    assert downloads.fetch("toy/good").read_bytes() == b"data"


def test_explanations_come_from_numbered_columns_and_repeated_rows(tmp_path):
    text = "Report\n\nSentence;Explanation 1;explanation_2\n"
    text += "A café flies;One;Two\nA café flies;Three;\n"
    (tmp_path / "data.csv").write_bytes(text.encode("cp1252"))
    (example,) = load_examples(str(tmp_path / "data.csv"), "train")
    assert (example.text, example.references) == ("A café flies", ("One", "Two", "Three"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("statement,label\nIce is hot,1\n", "no column sensible"),
        ("statement,sensible\nIce is hot,maybe\n", "line 2: 'maybe'"),
        ("statement,sensible\nIce is hot,\n", "no row with a usable label"),
        ("statement,sensible\nWell, no,no\n", "more cells than columns"),
        ("question,choice 1,choice 2,answer\nWho?,me,you,them\n", "not one of the choices"),
        ("statement,sensible\n", "no rows"),
    ],
)
def test_a_bad_table_of_examples_names_its_fault(tmp_path, text, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_examples(str(tmp_path / "data.csv"), "train")


def test_metrics_give_the_known_answers(public_data):
    examples = load_examples("eg", "test")
    statements, references = [e.text for e in examples], [e.references for e in examples]
    outputs = (public_data / "known-answers" / "eg-test-grf-outputs.txt").read_text().splitlines()
    found = [metrics.bleu(own, references, n) for own in (outputs, statements) for n in (3, 4)]
    assert found == pytest.approx([25.26, 17.66, 21.56, 15.64], abs=0.005)
    assert metrics.concept_f1(statements, outputs, references) == pytest.approx(18.5, abs=0.5)
    assert metrics.echo_rate(statements, outputs) == pytest.approx(30, abs=2.5)


def test_concept_metrics_by_hand():
    statements, references = ["Pigs fly"] * 2, [["Pigs lack wings", "Birds fly"]] * 2
    outputs = ["A pig has no wing", "A pig doesn't fly."]
    assert metrics.echo_rate(statements, outputs) == 50
    assert metrics.concept_f1(statements, outputs, references) == pytest.approx(100 / 3)
    bridges = [["mud", "bird"], ["pig", "bird wing"]]
    assert metrics.bridge_hit_rate(statements, bridges, references) == 50


def test_verdict_metrics_by_hand():
    found, sensible = [0.95, 0.15, 0.15, 0.15], [True, False, True, False]
    assert metrics.pair_accuracy(found, sensible, ["a", "a", "b", "b"]) == 50
    assert metrics.calibration_error(found, sensible) == pytest.approx(100 * (0.05 + 0.55) / 4)
