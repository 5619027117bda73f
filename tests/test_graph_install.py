import gzip
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import dump as generated
import numpy as np
import platformdirs
import pytest
from test_graph import stored

from gumption.data import downloads
from gumption.graph import facts
from gumption.graph.catalog import conceptnet_folder, open_graph
from gumption.graph.install import DUMP
from gumption.graph.relations import is_left_out
from gumption.storage import cache_folder, checksum


def write_dump(path, tail, rows=1):
    ends = [(f"/c/en/dog{number or ''}/n", f"/c/en/{tail}") for number in range(rows)]
    text = "".join(f'/a/[/r/IsA/,{h}/,{t}/]\t/r/IsA\t{h}\t{t}\t{{"weight": 2}}\n' for h, t in ends)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def installed():
    graph = open_graph()
    return graph.name, graph.find_neighbors("dog").facts[0].tail


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The official dump, on a server of our own."""
    monkeypatch.setenv("GUMPTION_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("GUMPTION_DATA", raising=False)
    file = write_dump(tmp_path / "official.csv.gz", "pet")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    source = {"url": f"http://127.0.0.1:{server.server_port}/{file.name}", "sha256": checksum(file)}
    assert DUMP in json.loads(downloads.SOURCES.read_bytes())
    (tmp_path / "sources").write_text(json.dumps({DUMP: source}))
    monkeypatch.setattr(downloads, "SOURCES", tmp_path / "sources")
    yield file
    server.shutdown()
    server.server_close()


def test_install_downloads_credits_and_becomes_the_default(cli, served):
    assert open_graph().name == "starter"
    assert "gumption graph install" in cli("graph", "info", "--graph", "conceptnet")[2]
    status, out, errors = cli("graph", "install", "--json")
    assert (status, json.loads(out)["facts"]) == (0, 1)
    assert "100%" in errors
    assert "CC BY-SA 4.0" in errors
    assert "not the official" not in errors
    assert installed() == ("conceptnet", "pet")
    assert not list(cache_folder().rglob("*.gz"))
    served.unlink()
    assert cli("graph", "install")[0] == 0  # nothing is downloaded twice


def test_a_dump_on_disk_is_kept_and_compared_with_the_official_one(cli, tmp_path):
    dump = write_dump(tmp_path / "other.csv", "animal")
    status, _, errors = cli("graph", "install", dump)
    assert (status, "not the official" in errors, dump.exists()) == (0, True, True)
    assert installed() == ("conceptnet", "animal")
    cli("graph", "install")
    assert installed() == ("conceptnet", "pet")


def test_a_failed_or_interrupted_install_leaves_the_old_graph(cli, served, tmp_path, monkeypatch):
    cli("graph", "install", write_dump(tmp_path / "old.csv", "animal"))
    write_dump(served, "tampered")
    cut = [write_dump(tmp_path / name, "cut", 50) for name in ("cut.csv", "cut.csv.gz")]
    for file in cut:
        file.write_bytes(file.read_bytes()[:-12])
    for arguments, message in [
        ([], "does not match"),
        (cut[:1], "cut short"),
        (cut[1:], "cut.csv"),
    ]:
        status, _, errors = cli("graph", "install", *arguments)
        assert (status, message in errors) == (2, True), errors
        assert installed() == ("conceptnet", "animal")

    def interrupt(file, array):
        file.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    assert cli("graph", "install", served)[0] == 130
    assert installed() == ("conceptnet", "animal")
    assert not list(conceptnet_folder().parent.glob(".*"))


def test_a_damaged_install_is_refused_until_it_is_installed_again(cli):
    cli("graph", "install")
    (conceptnet_folder() / "codes.npy").unlink()
    status, _, errors = cli("graph", "info")
    assert (status, "`gumption graph install` again" in errors) == (2, True)
    cli("graph", "install")
    assert installed() == ("conceptnet", "pet")


def test_deleting_the_cache_keeps_conceptnet(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("GUMPTION_HOME")
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda _: tmp_path / "cache")
    monkeypatch.setattr(platformdirs, "user_data_dir", lambda _: tmp_path / "data")
    cli("graph", "install")
    shutil.rmtree(cache_folder())
    assert installed() == ("conceptnet", "pet")


def test_a_dump_read_in_blocks_equals_one_read_by_lines(tmp_path, monkeypatch):
    generated.generate(tmp_path / "dump.csv.gz", 2e-4)
    wanted = {}
    for line in gzip.decompress((tmp_path / "dump.csv.gz").read_bytes()).decode().splitlines():
        _, relation, head, tail, details = line.split("\t")
        if head.startswith("/c/en/") and tail.startswith("/c/en/") and not is_left_out(relation):
            head, tail = (uri.split("/")[3].replace("_", " ") for uri in (head, tail))
            fact = head, relation.removeprefix("/r/"), tail
            if head != tail:
                wanted[fact] = max(wanted.get(fact, 0), json.loads(details)["weight"])
    monkeypatch.setattr(facts, "_BLOCK", 50_000)
    assert len(wanted) > 400
    assert stored(open_graph(tmp_path / "dump.csv.gz")) == wanted
