"""File jobs on a real Ray cluster, on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import fakes
import pytest

from gumption.data.inputs import Item
from gumption.jobs.cluster import Worker
from gumption.jobs.tasks import Task

pytest.importorskip("ray")

HEAD = """
import sys, ray
cluster = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False,
                   object_store_memory=100_000_000, _temp_dir=sys.argv[1], log_to_driver=False)
print("address", cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture
def settings(tmp_path):
    # Without this file in its home, Ray asks cloud metadata services where it is running, even
    # with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which keeps every address on loopback
        "PYTHONPATH": os.pathsep.join([str(Path(fakes.__file__).parent), *sys.path]),
        "FAKE_STOP": f"SIGKILL {tmp_path / 'killed'}",
    }


@pytest.fixture
def address(settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,  # short, as socket paths must be
        subprocess.Popen([sys.executable, "-c", HEAD, folder], env=settings, **pipes) as head,
    ):
        yield next(line for line in head.stdout if line.startswith("address")).split()[1]


def run(settings, *arguments):
    command = [sys.executable, fakes.__file__, "explain", *map(str, arguments)]
    return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=240)


def test_no_row_is_lost_when_a_worker_is_killed(address, settings, tmp_path):
    assert address.startswith("127.0.0.1:")
    rows = [json.dumps({"text": f"Row {n}." if n % 70 else None}) for n in range(1, 1501)]
    (tmp_path / "in.jsonl").write_text("\n".join(rows))
    given = ["--input", tmp_path / "in.jsonl", "--force", "--output"]
    done = run(settings, *given, tmp_path / "ray.jsonl", "--ray", address)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert (tmp_path / "killed").exists()
    assert "1,500 rows: 1,479 sensible, 21 failed" in done.stderr
    run(settings, *given, tmp_path / "here.jsonl")
    assert (tmp_path / "ray.jsonl").read_text() == (tmp_path / "here.jsonl").read_text()


def test_an_address_with_no_cluster_gets_one_line(settings, tmp_path):
    (tmp_path / "in.txt").write_text("Hi")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{unused.getsockname()[1]}"
        done = run(settings, "--input", tmp_path / "in.txt", "--ray", where)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"cannot join Ray at {where}" in done.stderr


def test_a_worker_with_another_graph_refuses():
    task = Task("explain")
    worker = Worker(task, fakes.Engine, task.depends_on(fakes.Engine("other")), str(Path.cwd()))
    (reply,) = worker({"batch": [json.dumps([vars(Item(1, "1", ["Hi"]))])]})["reply"]
    assert "differs" in json.loads(reply)["error"]
