"""The tutorial's commands, as printed, on the shipped models."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_and_training_helps(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    printed = []
    for line in re.findall(r"^gumption .*", text, re.MULTILINE):
        command = [sys.executable, "-m", *shlex.split(line)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)
    trained, checked, _, explained, retrained, _ = printed
    before, after = map(float, re.search(r"^accuracy(.*)", trained, re.MULTILINE)[1].split())
    assert after > before
    assert "nonsense" not in checked
    assert "vampire -NotHasA-> reflection" in explained
    before, after = map(float, re.search(r"^loss(.*)", retrained, re.MULTILINE)[1].split())
    assert after < before
    rows = list(openpyxl.load_workbook(tmp_path / "reviewed.xlsx").active.values)
    assert (len(rows), rows[0][:3]) == (201, ("statement", "sensible", "verdict"))
