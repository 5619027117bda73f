"""Benchmark files and ConceptNet's dump, from GUMPTION_DATA or downloaded once and checked."""

import json
import os
from pathlib import Path

from gumption.errors import DownloadError, InputError
from gumption.storage import ASSETS, cache_folder

SOURCES = ASSETS / "downloads.json"


def listed_checksum(name: str) -> str:
    """The SHA-256 that a download must have."""
    return str(_source(name)["sha256"])


def local_path(name: str) -> Path:
    """Where a listed file is, or would be once fetched."""
    return Path(os.environ.get("GUMPTION_DATA") or cache_folder() / "data", name)


def fetch(name: str, *, progress: bool = False) -> Path:
    """The file that `downloads.json` lists under `name`."""
    if folder := os.environ.get("GUMPTION_DATA"):
        if not Path(folder, name).is_file():
            raise InputError(f"GUMPTION_DATA is {folder}, which has no {name}")
        return Path(folder, name)
    import pooch

    source, path = _source(name), local_path(name)
    downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16)
    try:
        pooch.retrieve(
            source["url"], source["sha256"], path.name, path.parent, downloader=downloader
        )
    except (OSError, ValueError) as error:
        raise DownloadError(f"could not download {source['url']}: {error}") from error
    return path


def discard(name: str) -> None:
    """Delete the downloaded copy of a file. GUMPTION_DATA's is the user's, and stays."""
    if not os.environ.get("GUMPTION_DATA"):
        local_path(name).unlink(missing_ok=True)


def _source(name: str) -> dict[str, str]:
    return dict(json.loads(SOURCES.read_bytes())[name])
