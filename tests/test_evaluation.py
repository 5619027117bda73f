import csv
import gzip
import json
import math
import random
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import zip_longest

import numpy as np
import openpyxl
import pytest
import sacrebleu
import toys
from scipy import stats

import gumption
from gumption.data.examples import fingerprint
from gumption.data.files import load_examples
from gumption.errors import InputError
from gumption.evaluation import concepts, measures, overlap, tasks
from gumption.evaluation.contamination import contamination
from gumption.evaluation.intervals import compare, estimate
from gumption.evaluation.tally import fleiss_kappa, sign_test
from gumption.results import Answer, Failure
from gumption.storage import Format

MEALS = [(who, what) for who in toys.PEOPLE for what in toys.THINGS]
STATEMENTS = [f"{who} eats {what}." for who, what in MEALS]
GOOD = [f"{what} is {toys.THINGS[what]} and not food." for _, what in MEALS]


def lines(path, rows):
    path.write_text("".join(f"{json.dumps(r) if isinstance(r, dict) else r}\n" for r in rows))
    return path


def values(report):
    return {name: figure.value for name, figure in report.metrics.items()}


def random_corpus(seed):
    draw = random.Random(seed)

    def text(least):
        return " ".join(draw.choices(["a", "b", "B", "c."], k=draw.randint(least, 9)))

    references = [[text(1) for _ in range(draw.randint(1, 3))] for _ in range(40)]
    return [text(0) for _ in references], references


@pytest.fixture
def explained(tmp_path):
    rows = [("statement", "explanation"), *zip(STATEMENTS, GOOD, strict=True)]
    return toys.write_table(tmp_path / "explained.tsv", rows)


@pytest.fixture
def questions(tmp_path):
    rows = [("question", "choice 1", "choice 2", "answer")]
    rows += [("What is not hot?", "ice", "fire", "ice"), ("What can burn?", "ice", "fire", "fire")]
    rows += [("What is never dry?", "sand", "mud", "mud"), ("Is ice cold?", "", "", "yes")]
    return toys.write_table(tmp_path / "questions.tsv", rows)


def test_score_gives_the_known_answers(public_data):
    report = gumption.score(public_data / "known-answers/eg-test-grf-outputs.txt", "eg", "test")
    keys = ("bleu3", "bleu4", "bleu_comve", "rougeL", "rouge2", "rougeL_f1")
    ours, copying = (
        [round(figures[key].value, 2) for key in keys]
        for figures in (report.metrics, report.baseline.metrics)
    )
    assert ours == [25.26, 17.66, 17.66, 40.29, 26.04, 45.49]
    assert copying == [21.56, 15.64, 15.64, 34.75, 21.70, 40.61]
    assert 16 < report.metrics["bleu4"].low < 17 < 18.3 < report.metrics["bleu4"].high < 19.5
    assert "wordnet:none" in report.metrics["meteor"].signature
    assert report.contamination is None


@pytest.mark.parametrize("seed", range(4))
def test_bleu_of_any_resample_equals_sacrebleu(seed):
    outputs, references = random_corpus(seed)
    drawn = random.Random(seed).choices(range(40), k=40)
    for order in (3, 4):
        measure = overlap.bleu(outputs, references, order)
        twin = sacrebleu.BLEU(tokenize="none", smooth_method="none", max_ngram_order=order)
        columns = list(zip_longest(*(references[i] for i in drawn)))
        wanted = twin.corpus_score([outputs[i] for i in drawn], columns).score
        assert measure.formula(measure.statistics[drawn].sum(0)) == pytest.approx(wanted)


def test_comve_bleu_takes_the_shortest_reference():
    given = ["a b c d e"], [["a b c d e f", "a b"]]
    assert overlap.bleu(*given).value == pytest.approx(100 * math.exp(1 - 6 / 5))
    assert overlap.bleu(*given, shortest=True).value == 100


def test_rouge_l_equals_its_recursive_definition():
    @cache
    def common(a, b):
        if not (a and b):
            return 0
        return 1 + common(a[1:], b[1:]) if a[0] == b[0] else max(common(a[1:], b), common(a, b[1:]))

    outputs, references = random_corpus(0)
    found = overlap.rouge_l(outputs, references).statistics[:, 0]
    for output, own, score in zip(outputs, references, found, strict=True):
        lengths = [(common(tuple(output.split()), tuple(r.split())), len(r.split())) for r in own]
        p = max(n for n, _ in lengths) / max(1, len(output.split()))
        r = max(n / length for n, length in lengths)
        assert score == pytest.approx(2.44 * p * r / (r + 1.44 * p) if p else 0)


def test_meteor_matches_stems_and_no_synonyms():
    assert overlap.meteor(["Dogs run"], [["dog runs"]]).value == pytest.approx(100 * (1 - 0.5 / 8))
    assert overlap.meteor(["sofa"], [["couch"]]).value == 0


def test_bridge_concepts_by_hand():
    given = ["Pigs fly"], [["wing", "mud", "pig", "bird"]], [["Pigs lack wings", "Birds fly"]]
    for top, wanted in ((1, [100, 100 / 3]), (3, [100 / 3, 100 / 3]), (None, [50, 200 / 3])):
        found = concepts.bridge_measures(*given, top)
        assert [found[f"concept_{key}"].value for key in ("precision", "recall")] == pytest.approx(
            wanted
        )


def test_an_interval_agrees_with_scipy_and_repeats():
    scores = np.random.default_rng(1).random(300) ** 3
    figure = estimate({"x": measures.share(scores, "")})["x"]
    twin = stats.bootstrap([100 * scores], np.mean, method="percentile", rng=0).confidence_interval
    assert (figure.low, figure.high) == pytest.approx(tuple(twin), abs=0.3)
    assert estimate({"x": measures.share(scores, "")})["x"] == figure


def test_the_paired_test_agrees_with_the_exact_one():
    first, second = [1] * 12 + [0] * 4 + [1, 0] * 90, [0] * 12 + [1] * 4 + [1, 0] * 90
    one, other = ({"x": measures.share(each, "")} for each in (first, second))
    gain = compare(one, other)["x"]
    assert gain.value == pytest.approx(800 / 196)
    assert gain.p == pytest.approx(stats.binomtest(12, 16).pvalue, abs=0.02)
    assert gain.high - gain.low < 9  # unpaired, it would be 20 wide
    assert gain.inside_noise
    assert compare(one, one)["x"].p == 1


def test_empty_predictions_score_zero(explained, tmp_path):
    report = gumption.score(lines(tmp_path / "empty.txt", [""] * 32), explained)
    assert {name for name, value in values(report).items() if value} == {"echo_rate"}
    rows = [{"explanation": None, "verdict": "sensible"}, {"error": "too long"}] * 8
    report = gumption.score([*rows, *({"explanation": text} for text in GOOD[16:])], explained)
    assert values(report)["rougeL"] == 50
    assert "score zero: 16. Explain with --force" in report.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (GOOD[1:], "31 predictions, and .* 32 items"),
        ([*GOOD, "more"], "33 predictions"),
        ([], "0 predictions"),
        ([{"text": "x"}] * 32, "no field 'explanation'"),
        ([{"explanation": ["x"]}] * 32, "prediction 1: it is a list"),
        ([{"explanation": "x"}, "{broken"], "line 2"),
        ([{"statement": s, "explanation": "x"} for s in STATEMENTS[::-1]], "it is for 'Ann eats"),
        ([{"id": 32 - n, "explanation": "x"} for n in range(32)], "sort it by id"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(rows, message, explained, tmp_path):
    with pytest.raises(InputError, match=message):
        gumption.score(lines(tmp_path / "predictions", rows), explained)


def test_predictions_score_alike_however_they_are_saved(explained, tmp_path):
    texts = ["Un café.", *GOOD[1:]]
    wanted = values(gumption.score(texts, explained))
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / "saved.txt").write_bytes("\r\n".join([*texts, "", ""]).encode(encoding))
        assert values(gumption.score(tmp_path / "saved.txt", explained)) == wanted
    table = toys.write_table(tmp_path / "saved.tsv", [("Explanation",), *zip(texts)])
    assert values(gumption.score(table, explained)) == wanted


def test_a_file_jobs_output_is_scored_by_its_results_not_its_labels(tmp_path):
    rows = [("statement", "explanation", "gumption_explanation")]
    rows += [("Pigs fly.", "No wings.", "Hm"), ("Pigs fly.", "Too heavy.", "Hm")]
    table = toys.write_table(tmp_path / "job.tsv", [*rows, ("Ice burns.", "Cold.", "Cold.")])
    assert values(gumption.score(table, table))["rougeL"] == 50


def test_answers_go_by_text_or_letter_and_are_split_by_skill(questions):
    report = gumption.score(["A", "Fire.", "gravel", "TRUE"], questions)
    assert values(report) == {
        "accuracy": 75, "accuracy_negation": 50, "accuracy_capable": 100,
        "accuracy_plausibility": 0, "accuracy_unknown": 100,
    }  # fmt: skip
    assert (report.baseline.name, report.baseline.metrics["accuracy"].value) == ("majority", 75)
    assert "none of their choices: 1" in report.notes[0]
    with pytest.raises(InputError, match="names no question's choice"):
        gumption.score([7, 8, 9, 10], questions)


def test_yes_and_no_may_be_written_as_in_training_files(questions):
    for right, wrong in ["yn", "TF", "10"]:
        scored = [gumption.score(["A", "B", "A", each], questions) for each in (right, wrong)]
        assert values(scored[0])["accuracy"] - values(scored[1])["accuracy"] == 25
        assert not any("none of their choices" in note for each in scored for note in each.notes)


def test_statements_take_probabilities_words_or_a_choice_in_each_pair(tmp_path, monkeypatch):
    (folder := tmp_path / "comve/dev").mkdir(parents=True)
    lines(folder / "subtaskA_dev_data.csv", ["id,sent0,sent1", "1,a,b", "2,c,d", "3,e,f"])
    lines(folder / "subtaskA_gold_answers.csv", ["1,0", "2,1", "3,1"])
    monkeypatch.setenv("GUMPTION_DATA", str(tmp_path))
    report = gumption.score([0.6, 0.9, 0.7, 0.7, 0.8, ""], "comve-a")
    assert values(report) == pytest.approx(
        {"accuracy": 50, "pair_accuracy": 100 / 3, "ece": 100 * (0.6 + 0.4 + 0.2 + 0.9) / 6}
    )
    assert report.baseline.metrics["pair_accuracy"].value == pytest.approx(200 / 3)
    words = gumption.score(["no", "yes", "sensible", "nonsense", "1", "0"], "comve-a")
    assert values(words) == {"accuracy": 100, "pair_accuracy": 100}
    assert values(gumption.score([0, 1, 0], "comve-a")) == pytest.approx({"pair_accuracy": 200 / 3})
    with pytest.raises(InputError, match="prediction 2: '90' is neither"):
        gumption.score([0, 90, 0, 0, 0, 0], "comve-a")


def test_against_tests_the_gain_and_lists_the_differences(cli, explained, tmp_path):
    first = lines(tmp_path / "first.txt", GOOD)
    second = lines(tmp_path / "second.txt", [*GOOD[:12], *["\x1b[2J no"] * 20])
    command = "score", first, "--data", explained, "--against", second
    against = json.loads(cli(*command, "--json")[1])["against"]
    assert against["differences"]["rougeL"]["value"] == 62.5
    assert against["differences"]["rougeL"]["p"] < 0.01
    assert [each["id"] for each in against["disagreements"]] == [str(n) for n in range(13, 33)]
    status, out, _ = cli(*command)
    assert status == 0
    assert "100.00 [100.00, 100.00]" in out
    assert "differ: 20" in out
    assert "\x1b" not in out


def test_without_the_extra_the_rest_is_scored(explained, monkeypatch):
    monkeypatch.setitem(sys.modules, "rouge_score", None)
    report = gumption.score(GOOD, explained)
    assert values(report)["bleu4"] == 100
    assert not set(tasks.NEED_EXTRA) & set(report.metrics)
    assert report.notes == (
        'Left out: rouge2, rougeL_f1, meteor. They need `pip install ".[eval]"`.',
    )


def test_score_never_imports_torch(questions, tmp_path):
    given = lines(tmp_path / "answers.txt", ["ice", "fire", "mud", "no"])
    command = [sys.executable, "-X", "importtime", "-m", "gumption", "score", given, "--json"]
    done = subprocess.run([*command, "--data", questions], capture_output=True, text=True)
    assert json.loads(done.stdout)["metrics"]["accuracy"]["value"] == 75
    assert " torch\n" not in done.stderr


def manifest(backbone, *trained, paths=()):
    data = [{"name": name, "checksum": checksum} for name, checksum in trained]
    return {"backbone": backbone, "provenance": {"data": data}, "recipe": {"data": list(paths)}}


@pytest.mark.parametrize(
    ("backbone", "trained", "data", "marked"),
    [
        ("google/flan-t5-large", "csqa2", "csqa dev", True),
        ("google/flan-t5-large", "csqa2", "eg test", True),
        ("google/flan-t5-large", "comve-a", "comve-a dev", False),
        ("google/flan-t5-large", "csqa2", "csqa2 dev", False),
        ("google-t5/t5-large", "csqa", "csqa dev", False),
        ("google-t5/t5-large", "csqa", "csqa train", True),
        ("gpt2", "comve-c-plus", "eg test", True),
        ("gpt2", "eg", "eg test", False),
        ("gpt2", "eg", "comve-c train", True),
        ("gpt2", "comve-a", "comve-b train", True),
    ],
)
def test_contamination_between_benchmarks(backbone, trained, data, marked):
    assert bool(contamination(manifest(backbone, (trained, "")), *data.split(), [])) == marked


def test_contamination_by_a_users_file(explained, tmp_path):
    seen = load_examples(str(explained), "train")
    own = ("explained.tsv", fingerprint(seen))
    further = manifest("gpt2", own, ("other.tsv", ""), paths=["other.tsv"])
    assert "trained on this data" in contamination(further, "renamed.tsv", "dev", seen)
    assert "perhaps an earlier copy" in contamination(further, "explained.tsv", "dev", seen[:3])
    direct = manifest("gpt2", own, paths=[str(explained)])
    assert "has 3 of these items" in contamination(direct, "part.tsv", "dev", seen[:3])
    fresh = toys.write_table(tmp_path / "new.tsv", [("statement", "explanation"), ("A b", "c")])
    assert contamination(direct, "test/explained.tsv", "dev", load_examples(str(fresh), "")) is None


def test_a_file_cut_from_a_benchmarks_train_split_is_contaminated(public_data):
    trained = manifest("gpt2", ("comve-c-plus", ""))
    assert "has 5 of" in contamination(trained, "my.csv", "dev", load_examples("eg", "test")[:5])


def test_the_shipped_models_own_output_is_marked_on_what_flan_has_seen(public_data):
    rows = [{"answer": "A", "focus": []}] * 1221
    assert "Flan" in gumption.score(rows, "csqa").contamination
    assert gumption.score(["A"] * 1221, "csqa").contamination is None


@pytest.fixture
def says_yes(tmp_path, monkeypatch):
    """The folder of a model that answers yes, and fails on a question about fire."""

    def answer(self, asked):
        return [
            Failure(str(n), "too hot")
            if "fire" in text
            else Answer(str(n), text, "yes", {}, {}, ())
            for n, (text, _) in enumerate(asked, 1)
        ]

    monkeypatch.setattr(gumption.Gumption, "answer", answer)
    with Format("answerer", 1).write(tmp_path / "model", manifest("t5", ("asked.tsv", ""))):
        return tmp_path / "model"


def test_evaluate_and_score_agree_on_failures_and_contamination(cli, says_yes, tmp_path):
    rows = [("question", "answer"), ("Is ice cold?", "yes"), ("Is fire hot?", "yes")]
    data = ["--data", toys.write_table(tmp_path / "asked.tsv", rows)]
    output = tmp_path / "out.jsonl"
    status, out, _ = cli("evaluate", *data, "--model", says_yes, "--output", output, "--json")
    assert (status, json.loads(out)["metrics"]["accuracy"]["value"]) == (1, 50)
    assert cli("score", output, *data, "--json")[1] == out
    assert "50.00 [0.00, 100.00] *" in cli("score", output, *data)[1]
    status, _, errors = cli("evaluate", *data, "--model", says_yes, "--output", output)
    assert (status, "exists" in errors) == (2, True)


def test_an_unlabelled_split_gives_a_submission(cli, says_yes, tmp_path, monkeypatch):
    (tmp_path / "csqa2").mkdir()
    packed = gzip.compress(b'{"question": "a"}\n{"question": "b"}\n')
    (tmp_path / "csqa2/CSQA2_test_no_answers.json.gz").write_bytes(packed)
    monkeypatch.setenv("GUMPTION_DATA", str(tmp_path))
    data, output = ["--data", "csqa2", "--split", "test"], tmp_path / "submission.txt"
    assert "give --output" in cli("evaluate", *data, "--model", says_yes)[2]
    assert cli("evaluate", *data, "--model", says_yes, "--output", output)[0] == 0
    assert output.read_text() == "yes\nyes\n"
    assert "no public labels" in cli("score", output, *data)[2]


def test_evaluate_explains_even_sensible_statements_and_survives_a_long_one(engine, tmp_path):
    rows = [("statement", "explanation"), ("He eats bread.", "x"), ("rock " * 600, "y")]
    report = gumption.evaluate(toys.write_table(tmp_path / "data.tsv", rows), engine=engine)
    assert report.predictions[0]["explanation"]
    assert "the limit is 512" in report.predictions[1]["error"]
    assert values(report)["path_rate"] == 50


def test_evaluate_gives_the_shares_of_verdicts(engine, files):
    report = gumption.evaluate(files["check"], engine=engine)
    caught = [
        r["verdict"] == "nonsense" for r in report.predictions if r["statement"] in STATEMENTS
    ]
    assert values(report)["nonsense_called_nonsense"] == pytest.approx(100 * np.mean(caught))
    assert report.contamination == "the model was trained on this data"


@pytest.fixture
def systems(tmp_path):
    rows = [{"statement": s, "explanation": e} for s, e in zip(STATEMENTS, GOOD, strict=True)]
    return lines(tmp_path / "ours.jsonl", rows), lines(tmp_path / "theirs.txt", ["=1+1"] * 32)


def fill(sheet, path, vote):
    """`vote` gives the five cells from the row's number and the first system's side."""
    header, *rows = csv.reader(sheet.read_text().splitlines())
    filled = [row[:4] + vote(n, 1 if row[2] in GOOD else 2) for n, row in enumerate(rows)]
    return toys.write_table(path, [header, *filled[::-1]])


def test_a_sheet_is_blind_shuffled_and_holds_text_as_text(cli, systems, tmp_path):
    output = tmp_path / "sheet.xlsx"
    assert cli("judge", "sheet", *systems, "--output", output, "--items", 20)[0] == 0
    rows = list(openpyxl.load_workbook(output).active.iter_rows(min_row=2))
    assert Counter(row[2].value == "=1+1" for row in rows) == {True: 10, False: 10}
    assert {cell.data_type for row in rows for cell in row[:4]} == {"s"}
    places = [STATEMENTS.index(row[1].value) for row in rows]
    assert places != sorted(places)
    assert all(GOOD[n] in (r[2].value, r[3].value) for n, r in zip(places, rows, strict=True))
    assert "exists" in cli("judge", "sheet", *systems, "--output", output)[2]
    assert "no vote" in cli("judge", "tally", output)[2]
    plain = [systems[1], systems[1], "--output", tmp_path / "other.csv"]
    assert "--data" in cli("judge", "sheet", *plain)[2]


def test_filled_sheets_are_unblinded_and_tallied(cli, systems, tmp_path):
    def vote(n, ours):
        better = ours if n >= 4 else 3 - ours
        error = ["Chaotic" if n < 3 else "", ""][:: 1 if ours == 1 else -1]
        return ["Tie", better, ours if n else "", *error]

    cli("judge", "sheet", *systems, "--output", tmp_path / "sheet.csv")
    filled = [fill(tmp_path / "sheet.csv", tmp_path / f"{name}.tsv", vote) for name in "ab"]
    found = json.loads(cli("judge", "tally", *filled, "--json")[1])
    fluency, reasonability, informativeness = found["criteria"].values()
    assert (fluency["tie"], fluency["p"], fluency["kappa"]) == (100, 1, None)
    assert (reasonability["win"], reasonability["lose"], reasonability["kappa"]) == (87.5, 12.5, 1)
    assert reasonability["p"] == pytest.approx(stats.binomtest(28, 32).pvalue)
    assert (informativeness["win"], informativeness["blank"]) == (100, 2)
    assert [(own["failed"], own["types"]["chaotic"]) for own in found["errors"]] == [
        (4, 75),
        (28, 0),
    ]
    assert "28:4" in cli("judge", "tally", *filled)[1]

    typo = fill(tmp_path / "sheet.csv", tmp_path / "typo.tsv", lambda n, ours: ["3"])
    cli("judge", "sheet", *systems, "--output", tmp_path / "second.csv", "--seed", 1)
    for sheets, message in (
        ([typo], "line 2: '3' under fluency"),
        ([filled[0], filled[0]], "given twice"),
        ([filled[0], tmp_path / "second.csv"], "not of the same sheet"),
        ([filled[0], "--key", tmp_path / "second.csv.key.json"], "no key lists"),
    ):
        status, _, errors = cli("judge", "tally", *sheets)
        assert (status, message in errors) == (2, True), errors


def test_kappa_and_the_sign_test_by_hand():
    votes = [Counter(win=3), Counter(win=2, lose=1), Counter(lose=2, tie=1), Counter(win=1)]
    observed, by_chance = (1 + 1 / 3 + 1 / 3) / 3, (25 + 9 + 1) / 81
    assert fleiss_kappa(votes) == pytest.approx((observed - by_chance) / (1 - by_chance))
    for wins, losses in ((40, 27), (5, 5), (0, 3), (900, 1000)):
        assert sign_test(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
