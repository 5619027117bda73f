"""The drawing, the file drop, and the page in headless Chromium."""

import csv
import gzip
import io
import random
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from threading import Thread
from xml.etree import ElementTree

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright
from screenshot import launch
from test_server import HTML, Scripted, serving

from gumption import Gumption
from gumption.drawing.paths import draw_paths
from gumption.drawing.phrases import relation_phrase
from gumption.results import Answer, BridgeConcept, Check, Edge, Failure, Focus, Path, Sentence
from gumption.server import guards
from gumption.server.refusals import refusal

TABLE = (
    "Café list;;\r\nID;Sentence;verdict\r\n007;He eats bread.;=1+1\r\n008;;ok\r\n"
    "009;He eats rocks.;ok\r\n010;She eats crème brûlée.;ok\r\n"
).encode("cp1252")


@pytest.fixture(scope="module")
def client():
    with serving(Scripted()) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser, client):
    """The page, which must raise no error, break no policy and call no other host."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    page.goto(client.url)
    yield page
    page.close()
    assert not faults


def random_bridge(draw):
    paths, names = {}, ["ice", "washing machine", "electroencephalograph", "a b c d e f g h i j k"]
    for _ in range(draw.randint(1, 3)):
        stops = [*draw.sample(names, draw.randint(1, 3)), "end"]
        pairs = [stops[at : at + 2][:: draw.choice([1, -1])] for at in range(len(stops) - 1)]
        edges = tuple(Edge(head, "UsedFor", tail, len(head) / 30) for head, tail in pairs)
        paths[edges] = Path(0.5, edges)
    return BridgeConcept("end", 0.5, tuple(paths.values()))


@pytest.mark.parametrize("downwards", [False, True])
def test_each_fact_is_drawn_from_head_to_tail_and_no_boxes_overlap(downwards):
    for seed in range(150):
        bridge = random_bridge(random.Random(seed))
        svg = ElementTree.fromstring(draw_paths(bridge, downwards))
        boxes = []
        for group in svg.findall("g[rect]"):
            x, y, w, h = (float(group[1].get(key)) for key in ("x", "y", "width", "height"))
            boxes.append((group[0].text, x, y, x + w, y + h))
        for a, b in combinations(boxes, 2):
            assert a[3] <= b[1] or b[3] <= a[1] or a[4] <= b[2] or b[4] <= a[2]
        drawn = set()
        for group in svg.findall("g[path]"):
            x, y = map(float, group[2].get("points").split()[0].split(","))
            at = [b[0] for b in boxes if b[1] - 3 < x < b[3] + 3 and b[2] - 3 < y < b[4] + 3]
            drawn.add(
                (group[0].text.split(" UsedFor")[0], *at, float(group[1].get("stroke-width")))
            )
        edges = [edge for path in bridge.paths for edge in path.edges]
        assert drawn == {(e.head, e.tail, round(1 + 4 * e.score, 1)) for e in edges}


def test_relations_are_put_in_words_that_keep_their_direction():
    names = ["HasA", "PartOf", "IsA", "GoesWell_with"]
    assert list(map(relation_phrase, names)) == ["has", "is part of", "is a", "goes well with"]


def upload(client, data, **query):
    return client.post("/page/files", params={"job": "check", **query}, content=data)


def finish(client, sent):
    url, rows = f"/page/files/{sent.json()['id']}", []
    assert client.get(f"{url}/table").status_code == 409
    while len(rows) < sent.json()["total"]:
        client.post(f"{url}/rows?start={len(rows)}")  # as if this reply were lost
        rows += client.post(f"{url}/rows?start={len(rows)}").json()["rows"]
    table = client.get(f"{url}/table").content
    assert client.delete(url).status_code == 204
    assert client.get(f"{url}/table").status_code == 404
    return table


def workbook(rows, **cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(file)
    return file.getvalue()


def test_a_dropped_file_gives_the_command_lines_table(cli, models, files, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_bytes(TABLE)
    options = ["--model", models[0], "--model", models[1], "--graph", files["facts"]]
    cli("explain", "--input", source, "--output", output, *options)
    engine = Gumption(files["facts"], models)
    engine.go = Scripted().go
    with serving(engine) as client:
        table = finish(client, upload(client, TABLE, job="explain", suffix=".csv"))
    assert table == output.read_bytes()
    assert b"007,He eats bread.,'=1+1," in table


def test_a_workbook_comes_back_whole_and_parquet_as_parquet(client):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [("Mine", "n"), *((f"+rock {number}", number) for number in range(150))]
    refused = upload(client, workbook(rows), suffix=".xlsx")
    assert "'Mine', 'n': name one with the Column field" in refused.json()["error"]
    table = finish(client, upload(client, workbook(rows), suffix=".xlsx", column="mine"))
    found = list(openpyxl.load_workbook(io.BytesIO(table)).active.values)
    assert [row[:2] for row in found] == rows
    assert {row[2] for row in found[1:]} == {"nonsense"}
    pq.write_table(pa.table({"question": ["Is it?"]}), file := io.BytesIO())
    table = finish(client, upload(client, file.getvalue(), job="answer", suffix=".parquet"))
    assert pq.read_table(io.BytesIO(table))["answer"].to_pylist() == ["yes"]


@pytest.mark.parametrize(
    ("data", "suffix", "cause"),
    [
        (b"Ice is cold.\n" * 10_001, ".txt", "10,000"),
        (gzip.compress((b"a " * 50_000 + b"\n") * 101), ".txt.gz", "10 MB"),
        (workbook([["statement"]], CL1048576="stray"), ".xlsx", "memory"),
    ],
    ids=["rows", "packed", "sparse"],
)
def test_a_file_too_large_to_hold_is_refused(client, data, suffix, cause):
    response = upload(client, data, suffix=suffix)
    assert response.status_code == 413, response.text
    assert cause in response.json()["error"]


def test_a_statement_is_explained_by_keyboard_and_html_stays_text(page):
    page.get_by_label("Does it make sense?").focus()
    page.keyboard.type(f"He eats rocks {HTML}\n")
    card = page.locator(".gumption")
    expect(card).to_contain_text(f"He eats rocks {HTML}")
    expect(card).to_contain_text("Does not make sense")
    expect(card.locator(".g-said mark")).to_have_text(["eats", "rocks", "food"])
    expect(card.get_by_role("img").first).to_have_accessible_name(
        "rock differs from food; mouth is used for eat, food is found at mouth"
    )
    assert card.locator("img").count() == 0
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Tab")
    for text in ("Where is milk?", "fridge\noven"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    card = page.locator("#question .gumption")
    expect(card.locator(".g-bars").first.locator("li")).to_have_text(["fridge 75%", "oven 25%"])
    expect(card.locator(".g-shade4")).to_have_text("milk")
    expect(card).to_contain_text("negation not, never, none70%")


def test_examples_forcing_and_errors_at_phone_width(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("button", name="Ice melts").click()
    expect(page.locator(".g-badge")).to_have_text("Makes sense")
    page.get_by_role("button", name="Explain it anyway").click()
    expect(page.locator(".g-down").first).to_be_visible()
    expect(page.locator(".g-across").first).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Does it make sense?").fill(" ")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("status")).to_have_text("The statement is empty")
    expect(page.locator(".gumption")).to_be_hidden()


def test_a_file_is_dropped_watched_sorted_and_downloaded(page, client):
    lines = ["She eats bread.", f"A rock {HTML}", *["Jam is a sweet food."] * 68]
    dropped = page.evaluate_handle(
        """text => { const dropped = new DataTransfer();
        dropped.items.add(new File([text], "My list.TXT")); return dropped; }""",
        "\n".join(lines),
    )
    client.engine.go.clear()
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="Pause").click()
    client.engine.go.set()
    expect(page.locator("progress")).to_have_attribute("value", "64")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#tally")).to_contain_text("70 of 70 rows · 1 nonsense")
    for first in (lines[1], lines[0]):
        page.get_by_role("button", name="Plausibility").click()
        expect(page.locator("tbody button").first).to_have_text(first)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    assert saved.value.suggested_filename == "My list-gumption.csv"
    rows = list(csv.DictReader(saved.value.path().read_text().splitlines()))
    assert [row["statement"] for row in rows] == lines
    assert rows[1]["explanation"] == "Rocks are not food."
    page.locator("tbody button").last.click()
    expect(page.locator(".gumption figure").first).to_be_visible()


def test_a_file_that_is_too_big_is_sent_to_the_command_line(page):
    page.get_by_role("tab", name="File").click()
    big = {"name": "big.txt", "mimeType": "text/plain", "buffer": b"a" * 1_000_001}
    page.set_input_files("[type=file]", big)
    expect(page.get_by_role("status")).to_contain_text("limit of 1 MB")
    expect(page.get_by_role("status")).to_contain_text("gumption explain --input")


def test_the_page_asks_for_a_token(page):
    with serving(Scripted(), "secret") as guarded:
        page.goto(guarded.url)
        page.get_by_role("button", name="Ice melts").click()
        page.get_by_role("textbox", name="needs its token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("not accepted")
        page.get_by_role("textbox", name="needs its token").fill("secret")
        page.keyboard.press("Enter")
        expect(page.locator(".g-badge")).to_have_text("Makes sense")


def test_another_sites_call_is_refused(page, client, monkeypatch, tmp_path):
    refused = []
    monkeypatch.setattr(guards, "refusal", lambda e: refused.append(e.status_code) or refusal(e))
    listing = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), listing) as site:
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    url = f"{client.url}/page/files?job=check"
    page.evaluate("url => fetch(url, {method: 'POST', body: 'a'}).catch(() => {})", url)
    assert refused == [403]


def test_a_notebook_shows_the_pages_drawing_and_html_stays_text(page, client):
    (explained,) = Scripted().explain([f"rock {HTML}"])
    drawn = client.post("/page/explain", json={"statements": [explained.statement]}).json()["html"]
    assert explained._repr_html_().endswith(drawn)
    sentences = (Sentence(HTML, 0.1, "nonsense"), Sentence(HTML, 0.9, "sensible"))
    page.goto("about:blank")  # as a notebook has no policy to fall back on
    for result in [
        explained,
        Failure("1", HTML),
        Check("1", HTML, 0.1, "nonsense", sentences=sentences, worst_sentence=HTML),
        Answer("1", HTML, HTML, {HTML: 1.0}, {HTML: 1.0}, (Focus("img", 1.0),)),
    ]:
        page.set_content(result._repr_html_())
        expect(page.locator(".gumption")).to_contain_text(HTML)
        expect(page.locator(".gumption")).to_have_css("container-type", "inline-size")
        assert page.locator("img, [onerror]").count() == 0
