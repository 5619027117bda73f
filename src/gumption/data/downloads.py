"""The benchmarks' files, from GUMPTION_DATA or downloaded once and checked."""

import json
import os
from pathlib import Path

from gumption.errors import DownloadError, InputError
from gumption.storage import ASSETS, cache_folder

SOURCES = ASSETS / "downloads.json"


def fetch(name: str) -> Path:
    """The file that `downloads.json` lists under `name`."""
    if folder := os.environ.get("GUMPTION_DATA"):
        if not Path(folder, name).is_file():
            raise InputError(f"GUMPTION_DATA is {folder}, which has no {name}")
        return Path(folder, name)
    import pooch

    source, path = json.loads(SOURCES.read_bytes())[name], cache_folder() / "data" / name
    try:
        pooch.retrieve(source["url"], source["sha256"], path.name, path.parent)
    except (OSError, ValueError) as error:
        raise DownloadError(f"could not download {source['url']}: {error}") from error
    return path
