"""Versioned folders that are written atomically and checked when they are opened."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from gumption.errors import StorageError

ASSETS = Path(__file__).parent / "assets"
MANIFEST = "gumption.json"
PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return list(map(Path, [given] if isinstance(given, str | os.PathLike) else given))


def cache_folder() -> Path:
    """Where converted backbones, compiled tables and downloads are kept."""
    return Path(os.environ.get("GUMPTION_HOME") or platformdirs.user_cache_dir("gumption"))


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_taken(path: Path) -> bool:
    """Whether writing a folder here would replace something."""
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def read_manifest(path: Path, what: str) -> dict[str, Any]:
    """A folder's manifest, unchecked. `what` names the folder's role in messages."""
    if not (path / MANIFEST).is_file():
        reason = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
        raise StorageError(f"{path} is not a Gumption {what}: {reason}")
    try:
        manifest = dict(json.loads((path / MANIFEST).read_bytes()))
        if manifest.pop("checksum") != _digest(manifest):
            raise ValueError
    except (ValueError, TypeError, KeyError):
        raise StorageError(f"the {what} in {path} is damaged: {MANIFEST} is not as saved") from None
    return manifest


def _digest(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


@dataclass(frozen=True)
class Format:
    """One kind of stored folder."""

    kind: str
    version: int

    @contextmanager
    def write(
        self, path: Path, details: Mapping[str, Any], *, replace: bool = False
    ) -> Iterator[Path]:
        """Yield a folder to fill, which takes the place of `path` only once it is whole.

        Without `replace`, a folder that another process finished first is kept.
        """
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        old = draft.with_name(f"{draft.name}.old")
        draft.mkdir(parents=True)
        try:
            yield draft
            for file in draft.iterdir():  # safetensors writes for the owner alone
                file.chmod(draft.stat().st_mode & 0o666)
            files = {file.name: checksum(file) for file in sorted(draft.iterdir())}
            manifest = {"kind": self.kind, "format": self.version, **details, "files": files}
            manifest["checksum"] = _digest(manifest)
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
            if path.exists() and (replace or not is_taken(path)):
                path.rename(old)
            if not path.exists():
                draft.rename(path)
            if old.exists():
                for entry in old.iterdir():  # keep what a user put beside our files
                    if not (path / entry.name).exists():
                        entry.rename(path / entry.name)
                shutil.rmtree(old)
        finally:
            if old.exists() and not path.exists():  # stopped between the two renames
                old.rename(path)
            shutil.rmtree(draft, ignore_errors=True)

    def open(self, path: Path) -> dict[str, Any]:
        """The manifest of a folder whose kind, version and checksums are all in order."""
        manifest = read_manifest(path, self.kind)
        if manifest["kind"] != self.kind:
            raise StorageError(f"{path} is of the kind '{manifest['kind']}', not '{self.kind}'")
        if manifest["format"] > self.version:
            raise StorageError(
                f"the {self.kind} in {path} has format {manifest['format']}, and this release "
                f"reads up to {self.version}: upgrade Gumption"
            )
        for name, expected in manifest["files"].items():
            if not (path / name).is_file() or checksum(path / name) != expected:
                raise StorageError(
                    f"the {self.kind} in {path} is damaged: {name} is missing or not as saved"
                )
        return manifest
