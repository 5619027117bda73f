import asyncio
import json
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from server import connect, post, results, running, send

from gumption.data.text import require_choices, require_text
from gumption.engine import _run
from gumption.errors import InputError
from gumption.graph.catalog import open_graph
from gumption.jobs.tasks import Task
from gumption.results import Answer, BridgeConcept, Check, Edge, Explanation, Focus, Path
from gumption.server import batching
from gumption.server.api import statements
from gumption.server.app import bind, create_app, create_server
from gumption.server.batching import Batcher
from gumption.server.guards import Access
from gumption.server.refusals import Busy

JSON = {"Content-Type": "application/json"}
HTML = '<img src=x onerror="window.ran=1">'
BRIDGES = (
    BridgeConcept("food", 0.8, (
        Path(0.9, (Edge("rock", "DistinctFrom", "food", 0.9),)),
        Path(0.2, (Edge("mouth", "UsedFor", "eat", 0.3), Edge("food", "AtLocation", "mouth", 0.1))),
    )),
    BridgeConcept(HTML, 0.4, (Path(0.5, (Edge("rock", HTML, HTML, 0.5),)),)),
)  # fmt: skip


class Scripted:
    """An engine without models. Rocks are nonsense, and a batch waits until `go` is set."""

    def __init__(self, graph=None):
        self.graph, self.batches, self.threads = graph, [], set()
        self.go, self.busy = threading.Event(), threading.Event()
        self.go.set()

    def _each(self, items, prepare, make):
        self.batches.append(items)
        self.threads.add(threading.get_ident())
        self.busy.set()
        assert self.go.wait(20)
        if crashing := [item for item in items if "crash" in str(item)]:
            raise RuntimeError(crashing[0])
        return _run(items, prepare, lambda ids, ready: list(map(make, ids, ready)))

    def _judge(self, name, text, threshold):
        plausibility = 1 / (2 + len(text)) + (0 if "rock" in text else 0.6)
        verdict = "nonsense" if plausibility < (threshold or 0.5) else "sensible"
        return Check(name, text, plausibility, verdict)

    def _text(self, item):
        return require_text(item, "the statement")

    def check(self, items, threshold=None):
        return self._each(items, self._text, lambda n, text: self._judge(n, text, threshold))

    def explain(self, items, threshold=None, force=False):
        def make(name, text):
            check = self._judge(name, text, threshold)
            wanted = force or check.verdict == "nonsense"
            found = ("Rocks are not food.", ("eat", "rock"), BRIDGES) if wanted else (None, (), ())
            why, sources, bridges = found
            return Explanation(
                **vars(check), explanation=why, graph="toy", source_concepts=sources,
                bridge_concepts=bridges,
            )  # fmt: skip

        return self._each(items, self._text, make)

    def answer(self, items):
        def prepare(item):
            return require_text(item[0], "the question"), require_choices(item[1]) or ["yes", "no"]

        def make(name, asked):
            question, (first, *others) = asked
            shares = {**dict.fromkeys(others, 0.25 / len(others)), first: 0.75}
            focus = (Focus(question.split()[-1].strip("?"), 1.0),)
            return Answer(name, question, first, shares, {"negation": 0.7, "unknown": 0.3}, focus)

        return self._each(items, prepare, make)


@contextmanager
def serving(engine, token="", max_work=batching.MAX_WORK):
    """A client of a real server on loopback, which runs in a thread."""
    server = create_server(create_app(Batcher(engine, max_work), Access(token=token)))
    with bind("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=20) as client:
                client.engine, client.server, client.url = engine, server, url
                yield client
        finally:
            engine.go.set()
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client(files):
    with serving(Scripted(open_graph(files["facts"]))) as client:
        yield client


def check(client, *texts, **options):
    return client.post("/v1/check", json={"statements": texts}, **options)


def test_merged_and_split_requests_equal_separate_calls(monkeypatch):
    monkeypatch.setattr(batching, "BATCH_WORK", 12)
    draw, engine = random.Random(0), Scripted()
    tasks = [
        Task("check"),
        Task("check", threshold=0.9),
        Task("explain"),
        Task("explain", force=True),
    ]
    items = ["rock", "bread", "", None, "Jam. Pie. Rice. Soup."]
    asked = [
        (draw.choice(tasks), statements(draw.choices(items, k=draw.randrange(20))))
        for _ in range(60)
    ]

    async def together():
        batcher = Batcher(engine)
        return await asyncio.gather(*(batcher.submit(*each) for each in asked))

    assert asyncio.run(together()) == [task.run(Scripted(), own) for task, own in asked]
    assert len(engine.threads) == 1
    assert 1 < max(map(len, engine.batches)) <= 12


def test_a_lone_client_never_waits_and_many_settle_into_full_batches(monkeypatch):
    engine = Scripted()
    waits = []
    monkeypatch.setattr(asyncio, "timeout_at", lambda at: waits.append(at) or asyncio.timeout(5))

    async def loop(batcher, number, rounds):
        for _ in range(rounds):
            for _ in range(10 * number):  # replies and requests take their own time on the way
                await asyncio.sleep(0)
            await batcher.submit(Task("check"), statements(["bread"]))

    async def main():
        batcher = Batcher(engine)
        await loop(batcher, 0, 3)
        assert not waits
        engine.batches.clear()
        engine.go.clear()
        first = asyncio.create_task(loop(batcher, 0, 6))
        rest = asyncio.gather(*(loop(batcher, number, 5) for number in range(1, 16)))
        await loop_turns(200)
        engine.go.set()
        await asyncio.gather(first, rest)

    asyncio.run(main())
    assert list(map(len, engine.batches)) == [1, 16, 16, 16, 16, 16]


async def loop_turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


def test_a_long_request_takes_turns_and_an_abandoned_one_is_dropped():
    engine = Scripted()

    async def main():
        batcher = Batcher(engine)
        long = batcher.submit(Task("explain"), statements(["long"] * 256))
        await batcher.submit(Task("check"), statements(["short"]))
        long.cancel()
        await batcher.submit(Task("check"), statements(["last"]))

    asyncio.run(main())
    assert [batch[0] for batch in engine.batches][:2] == ["long", "short"]
    assert sum(map(len, engine.batches)) < 256


@pytest.mark.parametrize(("item", "size"), [("Ice is cold. " * 5000, 0), ({}, 900_000)], ids="ab")
def test_one_item_can_fill_the_queue(item, size):
    async def main():
        batcher = Batcher(Scripted())
        accepted = batcher.submit(Task("check"), statements([item]), size)
        with pytest.raises(Busy):
            batcher.submit(Task("check"), statements(["bread"]))
        await accepted
        assert len(await batcher.submit(Task("check"), statements(["bread"]))) == 1

    asyncio.run(main())


def test_a_busy_server_refuses_work_stays_healthy_and_finishes_before_it_stops():
    with serving(Scripted(), max_work=2) as client, ThreadPoolExecutor() as pool:
        client.engine.go.clear()
        accepted = pool.submit(check, client, "bread", "rock")
        assert client.engine.busy.wait(20)
        refused = check(client, "jam")
        assert refused.status_code == 503
        assert int(refused.headers["Retry-After"]) >= 1
        assert client.get("/healthz").json() == {"status": "ok"}
        client.server.should_exit = True
        while client.server.servers[0].is_serving():
            threading.Event().wait(0.01)
        client.engine.go.set()
        assert [each["id"] for each in accepted.result().json()["results"]] == ["1", "2"]


def test_the_work_of_a_client_that_left_is_dropped():
    with serving(Scripted()) as client:
        client.engine.go.clear()
        with connect(client.base_url.port) as connection:
            post(connection, "explain", {"statements": ["rock"] * 256})
            assert client.engine.busy.wait(20)
        while client.server.server_state.tasks:
            threading.Event().wait(0.01)
        client.engine.go.set()
        assert check(client, "bread").status_code == 200
        assert list(map(len, client.engine.batches)) == [64, 1]


def test_a_bad_item_fails_alone_and_a_crash_logs_no_statement(client, monkeypatch):
    logged = []
    monkeypatch.setattr("gumption.server.refusals._log.error", lambda *parts: logged.extend(parts))
    body = json.dumps({"statements": ["bread", None, "a\ud800", "a private crash", " ", "rock"]})
    found = client.post("/v1/check", content=body, headers=JSON).json()["results"]
    assert [each.get("error") or each["verdict"] for each in found] == [
        "sensible",
        "row 2: the statement is missing",
        "row 3: the statement is not valid Unicode",
        "row 4: the server failed with RuntimeError",
        "row 5: the statement is empty",
        "nonsense",
    ]
    assert "RuntimeError" in logged
    assert "private" not in str(logged)


def test_a_misspelt_question_is_not_answered_with_yes_or_no(client):
    questions = [
        {"question": "Where?", "options": ["here", "there"]},
        {"question": "Where?", "choices": {"A": "here", "B": "there"}},
        {"question": "Where?", "choices": ["here", "there"]},
        "Is it?",
    ]
    found = client.post("/v1/answer", json={"questions": questions}).json()["results"]
    assert found[0]["error"] == "row 1: there is no field 'options'"
    assert found[1]["error"].startswith("row 2: choices: ")
    assert [each["answer"] for each in found[2:]] == ["here", "yes"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"statements": ["a"', 422, "not JSON"),
        (b'{"statements": ["\xff"]}', 422, "UTF-8"),
        (b"[" * 100_000, 422, "nested"),
        (b"", 422, "JSON object"),
        (b'{"statements": "a"}', 422, "statements: Input should be a valid list"),
        (b'{"statement": ["a"]}', 422, "no field 'statement'"),
        (b'{"statements": [], "graph": "facts.tsv"}', 422, "no field 'graph'"),
        (b'{"statements": [], "threshold": NaN}', 422, "threshold"),
        (json.dumps({"statements": ["a"] * 257}), 422, "at most 256"),
        (b" " * 1_000_001, 413, "1 MB"),
        ([b" " * 100_000] * 11, 413, "1 MB"),
    ],
    ids=range(11),
)
def test_a_malformed_or_oversized_request_is_refused_with_its_cause(client, body, status, cause):
    body = iter(body) if isinstance(body, list) else body  # in chunks, with no length given
    response = client.post("/v1/check", content=body, headers=JSON)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_request_at_both_limits_is_served(client):
    body = json.dumps({"statements": ["a"] * 256}).ljust(1_000_000)
    assert len(client.post("/v1/check", content=body, headers=JSON).json()["results"]) == 256


def test_a_stalled_request_is_ended(client, monkeypatch):
    monkeypatch.setattr("gumption.server.guards._UPLOAD_SECONDS", 0.01)
    with connect(client.base_url.port) as connection:
        connection.request("POST", "/v1/check", headers={"Content-Length": "9"})
        assert connection.getresponse().status == 408


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example:80"}, 400),
        ({"Host": "192.0.2.1"}, 400),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 422),
    ],
)
def test_only_this_host_and_its_own_page_are_served(client, headers, status):
    response = check(client, "bread", headers=headers)
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in response.headers


def test_beyond_loopback_addresses_and_allowed_names_are_expected():
    access = Access("0.0.0.0", "secret", ("Quiz.example",))  # nothing is bound
    hosts = ["192.0.2.1:8000", "quiz.example", "other.example"]
    assert list(map(access._goes_by, hosts)) == [True, True, False]
    assert "secret" not in repr(access)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "quiz.example"])
def test_serving_beyond_loopback_without_a_token_is_refused(cli, monkeypatch, host):
    monkeypatch.setenv("GUMPTION_TOKEN", " ")
    monkeypatch.setattr("gumption.server.app.serve", lambda *_: pytest.fail("it would bind"))
    status, _, said = cli("serve", "--host", host)
    assert status == 2
    assert "GUMPTION_TOKEN" in said


def test_another_name_needs_a_token_too():
    with pytest.raises(InputError, match="GUMPTION_TOKEN"):
        Access(names=("quiz.example",))


def test_a_port_in_use_and_a_missing_extra_get_one_line(cli, client, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    status, _, said = cli("serve", "--port", client.base_url.port)
    assert (status, said.count("\n")) == (2, 1)
    assert f"port {client.base_url.port}" in said
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '".[serve]"' in cli("serve")[2]


def test_a_token_guards_all_but_the_page_itself():
    with serving(Scripted(), "secret") as client:
        for path in ("/", "/static/page.js", "/healthz", "/openapi.json"):
            assert client.get(path).status_code == 200
        for path in ("/v1/check", "/v1/graph/paths", "/page/explain", "/page/files"):
            assert client.post(path).status_code == 401
        for sent, status in [("Bearer secre", 401), ("secret", 401), ("Bearer secret", 200)]:
            assert check(client, "bread", headers={"Authorization": sent}).status_code == status
        assert client.get("/static/..%2Fapp.py").status_code == 404
        assert client.get("/openapi.json").json()["paths"]["/v1/check"]["post"]["security"]


def test_graph_look_ups_equal_the_command_lines(client, cli, files):
    for url, command in [
        ("neighbors?word=mouths&relation=HasA", "neighbors mouths -r HasA"),
        ("paths?start=bread&end=mouth&limit=1", "paths bread mouth --limit 1"),
    ]:
        printed = cli("graph", *command.split(), "--graph", files["facts"], "--json")[1]
        assert "mouth" in printed
        assert client.get(f"/v1/graph/{url}").text == printed.strip()
    missing = client.get("/v1/graph/neighbors?word=zebra")
    assert missing.status_code == 404
    assert "zebra" in missing.json()["error"]


@pytest.mark.parametrize(
    "path",
    [
        "/healthz",
        "/v1/check",
        "/v1/explain",
        "/v1/answer",
        "/v1/graph/neighbors",
        "/v1/graph/paths",
    ],
)
def test_the_openapi_description_is_true(client, path):
    (operation,) = schemathesis.openapi.from_url(f"{client.url}/openapi.json")[path].values()
    cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @given(strategies.one_of(cases[: 1 if path == "/healthz" else 2]))
    @settings(
        max_examples=30, derandomize=True, database=None, deadline=None,
        suppress_health_check=list(HealthCheck),
    )  # fmt: skip
    def conforms(case):
        case.call_and_validate()

    conforms()


def test_the_command_gives_the_command_lines_results_logs_nothing_and_drains(cli, models, files):
    options = ["--model", models[0], "--model", models[1]]
    texts = ["He eats rock.", "She eats bread.", "", "Tom eats jam. Ann eats soap."]

    def printed(*arguments):
        return list(map(json.loads, cli(*arguments, *options, "--json")[1].splitlines()))

    checked = printed("check", *texts)
    explained = printed("explain", *texts, "--force", "--graph", files["facts"])
    answered = printed("answer", "He can eat jam?", "-c", "soon", "-c", "later")
    with running(*options, "--graph", files["facts"]) as (process, port), connect(port) as link:
        question = {"question": "He can eat jam?", "choices": ["soon", "later"]}
        schema = schemathesis.openapi.from_url(f"http://127.0.0.1:{port}/openapi.json")
        for job, body, expected in [
            ("check", {"statements": texts}, checked),
            ("explain", {"statements": texts, "force": True}, explained),
            ("answer", {"questions": [question]}, answered),
        ]:
            case = schema[f"/v1/{job}"]["POST"].Case(body=body, media_type="application/json")
            assert case.call_and_validate().json() == {"results": expected}
        merged = send(port, [("check", {"statements": [text]}) for text in texts[:2] * 16], 16)
        assert [(each["id"], each["plausibility"]) for each in merged] == [
            ("1", pytest.approx(each["plausibility"], abs=1e-3)) for each in checked[:2] * 16
        ]
        link.request("POST", "/page/files?job=check", "He eats rock.")
        assert json.load(link.getresponse())["total"] == 1
        post(link, "explain", {"statements": texts[:1] * 256, "force": True})
        send(port, [("check", {"statements": texts})], 1)  # by now the long one was accepted
        process.terminate()
        assert len(results(link)) == 256
        assert (process.wait(), process.stdout.read()) == (0, "")
