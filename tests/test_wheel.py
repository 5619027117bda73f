"""The built package holds everything that the source does."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_module_and_asset(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    files = (path for path in (ROOT / "src" / "gumption").rglob("*") if path.is_file())
    wanted = {p.relative_to(ROOT / "src").as_posix() for p in files if "__pycache__" not in p.parts}
    assert wanted <= set(ZipFile(wheel).namelist())
    assert "gumption/assets/explainer/weights.safetensors" in wanted
