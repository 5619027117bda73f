"""The reader and the writer, on files as people save them."""

import csv
import gzip
import io
import json
import random
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gumption.data.examples import Labelled
from gumption.data.files import Reading, load_examples
from gumption.data.inputs import read_inputs
from gumption.data.text import tidy
from gumption.errors import InputError
from gumption.tables import Source, read_cells, read_lines, text, write_table
from gumption.tables.cells import split_line, split_rows

TEXTS = ["The café, it’s hot.", 'He said "no".']
CSV = 'id,statement\n007,"The café, it’s hot."\n008,"He said ""no""."\n'
RECORDS = [{"id": "007", "statement": TEXTS[0]}, {"id": "008", "statement": TEXTS[1]}]
LINES = "".join(json.dumps(each) + "\n" for each in RECORDS)
GRID = [["id", "statement"], ["007", TEXTS[0]], ["008", TEXTS[1]]]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def written(name, rows, **options):
    file = io.BytesIO()
    write_table(file, name, lambda: rows, **options)
    return file.getvalue()


def source(name, data):
    return Source(name, data.encode() if isinstance(data, str) else data)


def items(name, data, what="statement", **reading):
    return [item for _, item in read_inputs(source(name, data), what, Reading(**reading))]


def texts(name, data, **reading):
    return [item.error or item.texts[0] for item in items(name, data, **reading)]


SAME = {
    "plain.csv": CSV,
    "windows.CSV": CSV.replace("\n", "\r\n").encode("cp1252"),
    "marked.csv": CSV.encode("utf-8-sig"),
    "mac.csv": CSV.replace("\n", "\r").replace("é", "e\u0301"),
    "spaced.csv": CSV.replace(',"', ', "').replace("\n", " \n").replace("id,s", " ID , S"),
    "titled.csv": "Sentences\nExported,today\n\n" + CSV + ",\n\n",
    "hinted.csv": f"sep=;\nid;Text;\n007;{TEXTS[0]};\n;;\n008;{TEXTS[1]};\n",
    "joined.csv": CSV.replace("008", "\ufeffid,statement\n008"),
    "unicode.txt": f"id\tsentence\n007\t{TEXTS[0]}\n008\t{TEXTS[1]}\n".encode("utf-16"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "piped csv": "Report\n\n" + CSV,
    "piped gzip": gzip.compress(LINES.encode()),
    "lines.jsonl": LINES + "\n",
    "lines.json": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pandas.json": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]}),
    "table.parquet": written("a.parquet", RECORDS),
    "table.parquet.gz": written("a.parquet.gz", RECORDS),
    "book.xlsx": workbook(Notes=[["Read me"]], Data=[[], ["Title"], *([None, *r] for r in GRID)]),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name):
    found = [(item.id, *item.texts) for item in items(name, SAME[name])]
    assert found == [("007", TEXTS[0]), ("008", TEXTS[1])]


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.txt", 'Ice, sadly, is hot\n\n"Go"\n', ["Ice, sadly, is hot", '"Go"']),
        ("a.txt", "Sentence\nWell, no\n", ["Well, no"]),
        ("a.txt", "Text, then call me.\nText\n", ["Text, then call me.", "Text"]),
        ("a.csv", 'text\nWell, no\n"Go," he said\n"a, b"\n', ["Well, no", '"Go," he said', "a, b"]),
        ("a.csv", "statement\nText, call or write.\n", ["Text, call or write."]),
        ("a.csv", "Ice is very hot.\nWell, no.\n", ["Ice is very hot.", "Well, no."]),
        ("a.json", '["One", null]', ["One", "the statement is missing"]),
        ("a.json", '{"statements": ["One", "Two"], "force": true}', ["One", "Two"]),
        ("a.json", '{\n"text": "One", "tags": ["a"]}', ["One"]),
        ("a.xlsx", workbook(A=[["text"], [12345]]), ["12345"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_line_is_a_statement_unless_it_is_a_known_header(name, data, expected):
    assert texts(name, data) == expected


def test_short_texts_come_back_from_every_encoding():
    rng = random.Random(0)
    words = ["café", "it’s", "£5", "½", "—", "“so”", "naïve", "°C", "€", "×", "the", "ice", "\n"]
    for _ in range(150):
        for encoding in ("cp1252", "utf-8", "utf-16"):
            more = [] if encoding == "cp1252" else ["😊", "✅", "猫", "кот", "→"]
            typed = " ".join(rng.choices(words + more, k=rng.choice([1, 2, 5, 400])))
            assert "".join(read_lines(source("a.txt", typed.encode(encoding)))) == typed


def test_a_word_processors_punctuation_reaches_the_models_as_typed():
    assert tidy("it’s\xa0“hot” – very") == tidy('it\'s "hot" - very')


def test_an_accent_far_down_a_file_or_across_two_blocks_is_read():
    for padding, encoding in [(200_000, "cp1252"), (2**16 - 5, "utf-8")]:
        data = ("a" * padding + "\ncafé au lait\n").encode(encoding)
        assert texts("a.txt", data)[1] == "café au lait"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "sentence,text\na,b\n", "'sentence', 'text': name one with --column"),
        ("a.csv", "Title\nid,remark\n1,b\n", "only 'id', 'remark': name one with --column"),
        ("a.csv", "id,kind,body\n1,text,Hi\n2,text,Ho\n", "only 'id', 'kind', 'body'"),
        ("a.xlsx", workbook(A=[["kind", "body"], ["text", "Pigs fly."]]), "only 'kind', 'body'"),
        ("a.xlsx", workbook(A=GRID, B=GRID), "sheets 'A', 'B': name one with --sheet"),
        ("a.xlsx", b"PK\x03\x04 cut short", "not a workbook"),
        ("a.parquet", "text\n", "not a Parquet file"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "cannot read"),
        ("a.json", json.dumps(RECORDS)[:-9], "item 2 is not valid JSON"),
        ("a.txt", "Ice is hot.\n".encode("utf-16-le"), "is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_or_broken_file_names_the_cause(name, data, message):
    with pytest.raises(InputError, match=message):
        items(name, data)


def test_the_column_and_the_sheet_can_be_named():
    book = workbook(A=GRID, B=[["My Remark", "text", "text"], ["one", "two", "three"]])
    assert texts("a.xlsx", book, sheet="b", column="my_remark") == ["one"]
    assert texts("a.xlsx", book, sheet="B", column="text 2") == ["three"]
    with pytest.raises(InputError, match="no sheet 'C'"):
        items("a.xlsx", book, sheet="C")


def test_a_bad_row_spoils_no_other():
    long = "x" * 1_000_001
    rows = ['1,"Open', "2,Fine", "3,Well, no", f'4,"a\n{long}\nb"', f"5,{long * 9}", "6,Last"]
    found = items("a.csv", "\n".join(["id,text", *rows]))
    assert [item.id for item in found] == list("123456")
    for item, expected in zip(
        found, ["quote", "Fine", "more cells", "1 MB", "1 MB", "Last"], strict=True
    ):
        assert expected in (item.error or item.texts[0])
    lines = ['{"text": "One"', '{"text": 5}', "[" * 9999, '{"other": 1}', '{"Text": "Last"}']
    assert [each[:19] for each in texts("a.jsonl", "\n".join(lines))] == [
        "line 1 is not valid", "the statement is in", "line 3 is not valid",
        "the statement is mi", "Last",
    ]  # fmt: skip


def test_streamed_csv_and_json_agree_with_reading_the_whole(monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 7)
    rng = random.Random(0)
    for _ in range(100):
        rows = [
            ["".join(rng.choices('a,"\n]; ', k=rng.randrange(6))).strip() for _ in "ab"]
            for _ in "abc"
        ]
        file = io.StringIO()
        csv.writer(file).writerows(rows)
        lines = list(read_lines(source("a.csv", file.getvalue())))
        assert [row.values for row in split_rows(iter(lines), ",")] == rows
        if len(lines) == 3:
            assert [split_line(line, ",") for line in lines] == rows
        records = [{"text": a, "n": [b, rng.random()]} for a, b in rows]
        data = json.dumps(records, indent=rng.choice([None, 1]))
        assert [row.cells for row, _ in read_inputs(source("a.json", data), "statement")] == records


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "question,Choice 2,choice_1,choice 3\nWhere?,oven,fridge,\n"),
        ("a.csv", "question,A,B\nWhere?,fridge,oven\n"),
        ("a.csv", "question,choices\nWhere?,\"['fridge', 'oven']\"\n"),
        ("a.csv", "question,options\nWhere?,fridge | oven\n"),
        ("a.jsonl", '{"question": "Where?", "choices": {"label": ["A", "B"], '
                    '"text": ["fridge", "oven"]}}'),
        ("a.json", '{"question": {"stem": "Where?", "choices": [{"label": "A", "text": "fridge"}, '
                   '{"label": "B", "text": "oven"}]}}'),
    ],
)  # fmt: skip
def test_choices_come_from_a_list_or_from_columns(name, data):
    (item,) = items(name, data, "question")
    assert (item.texts, item.choices) == (["Where?"], ["fridge", "oven"])


def test_facts_can_come_from_a_workbook(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(workbook(A=[["Notes"]], B=[[], ["IsA", "cat", "pet", 2]]))
    assert list(read_cells(tmp_path / "a.xlsx", 3)) == [(2, ["IsA", "cat", "pet", "2"])]


def test_no_cell_becomes_a_formula_a_link_or_a_number():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "{=A1}", "<r>a & b</r>", "http://a.test", "007", "-5"]
    rows = [{"=name": cell} for cell in cells]
    sheet = openpyxl.load_workbook(io.BytesIO(written("a.xlsx", rows))).active
    found = [(cell.value, cell.data_type, cell.hyperlink) for (cell,) in sheet]
    assert found == [(cell, "s", None) for cell in ["=name", *cells]]
    lines = written("a.csv", rows).decode().splitlines()
    assert lines == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]


def test_cells_keep_their_types_and_headers_their_spelling():
    row = ["Hi", 7, 1.5, True, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), None]
    header = ["text", "n", "n", None, "day", "time", "blank"]
    table = read_inputs(source("a.xlsx", workbook(A=[header, row])), "statement").table
    rows = [each.cells for each in table.rows]
    back = openpyxl.load_workbook(io.BytesIO(written("b.xlsx", rows, headers=table.headers)))
    assert list(back.active.values) == [tuple(header), (*row[:4], datetime(2024, 1, 2), *row[5:])]
    assert (
        list(pq.read_table(io.BytesIO(written("b.parquet", rows))).to_pylist()[0].values()) == row
    )

    arrow, file = (
        pa.table({"text": ["Hi"], "n": pa.array([1], pa.int8()), "l": [[Decimal("1.5")]]}),
        io.BytesIO(),
    )
    pq.write_table(arrow, file)
    table = read_inputs(source("a.parquet", file.getvalue()), "statement").table
    data = written("b.parquet", [each.cells for each in table.rows], types=table.types)
    assert pq.read_table(io.BytesIO(data)).equals(arrow)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.json", "a.jsonl", "a.parquet", "a.xlsx"])
def test_any_json_value_can_be_written(name):
    rows = [{"text": "é\x00", "n": 2**70}, {"text": "\ud800", "n": float("nan"), "late": {"a": []}}]
    found = [row.cells for row, _ in read_inputs(source(name, written(name, rows)), "statement")]
    assert (int(found[0]["n"]), found[1]["n"] or None) == (2**70, None)
    assert found[1]["late"] in ({"a": []}, '{"a": []}')


def test_a_cell_too_long_for_xlsx_is_refused_and_not_cut():
    with pytest.raises(InputError, match="row 1 has 40,000 characters"):
        written("a.xlsx", [{"text": "x" * 40_000}])


def examples(tmp_path, data, name="a.csv", **reading):
    (tmp_path / name).write_text(data)
    return load_examples(str(tmp_path / name), "train", Reading(**reading))


def test_unusable_labels_are_reported_and_skipped(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("gumption.data.files.log.handlers", [caplog.handler])
    monkeypatch.setattr("gumption.data.files.log.propagate", False)
    rows = "One.,Yes\nTwo,0.0\none,TRUE\nThree,\nFour,y\nFour,n\n"
    found = examples(tmp_path, "text,sensible\n" + rows)
    assert found == [Labelled("One.", "one", True), Labelled("Two", "two", False)]
    assert [message.partition("skipped ")[2] for message in caplog.messages] == [
        "1 row for an empty label (line 5).",
        "1 row for a duplicate (line 4).",
        "2 rows for conflicting labels (line 6, line 7).",
    ]


def test_what_another_label_means_is_never_guessed(tmp_path):
    data = "text,label,grade\nOne,1,good\nTwo,0,bad\nThree,false,fair\n"
    found = examples(tmp_path, data, label="Label", sensible="0")
    assert [each.sensible for each in found] == [False, True, True]
    for message, reading in {
        "give --label-column and --sensible-value": {},
        "say which means sensible": {"label": "label"},
        "never 'good'": {"label": "label", "sensible": "good"},
        "two labels": {"label": "grade", "sensible": "good"},
    }.items():
        with pytest.raises(InputError, match=message):
            examples(tmp_path, data, **reading)


def test_an_answer_is_a_choice_or_its_letter(tmp_path):
    data = "question,option a,option b,option c,answer\nP?,,me,you,c\nQ?,b,a,,A\nR?,Me,you,,me.\n"
    assert [each.answer for each in examples(tmp_path, data)] == ["you", "a", "Me"]


@pytest.mark.parametrize(
    ("name", "split", "file"),
    [
        ("comve-a", "dev", "comve/dev/subtaskA_dev_data.csv"),
        ("comve-b", "dev", "comve/dev/subtaskB_dev_data.csv"),
        ("comve-c", "dev", "comve/dev/subtaskC_dev_data.csv"),
        ("eg", "dev", "eg/val.source"),
        ("csqa", "dev", "csqa/dev_rand_split.jsonl"),
        ("csqa2", "dev", "csqa2/CSQA2_dev.json.gz"),
    ],
)
def test_a_benchmarks_own_file_has_its_labels(public_data, name, split, file):
    def labels(found):
        return {
            (each.group, " ".join(str(label).split()))
            for each in found
            for label in getattr(each, "references", None)
            or [getattr(each, "answer", None) or (each.sensible, each.text.split())]
        }

    assert labels(load_examples(str(public_data / file), "")) == labels(load_examples(name, split))


def test_benchmarks_without_labels_can_be_asked_and_not_trained_on(public_data, tmp_path):
    path = public_data / "csqa2" / "CSQA2_test_no_answers.json.gz"
    assert not any(item.error or item.choices for _, item in read_inputs(path, "question"))
    with pytest.raises(InputError, match="no column sensible, explanation or answer"):
        load_examples(str(path), "test")
    with pytest.raises(InputError, match=r"beside it, in subtaskC_gold_answers\.csv"):
        examples(tmp_path, "id,FalseSent\n1,Pigs fly.\n", "subtaskC_test_data.csv")
