"""The folder beside an output that holds its results so far, so that a job can be resumed."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from gumption.errors import InputError, StorageError
from gumption.storage import checksum

FORMAT = 1
_OWN_FILES = ("job.json", "job.new", "results.jsonl", "input", "draft", "lock")


class Journal:
    """Results are only ever appended, and the output appears whole or not at all."""

    def __init__(self, output: Path, resume: bool, overwrite: bool) -> None:
        self.output, self._resume, self._overwrite = output, resume, overwrite
        self.folder = output.with_name(f"{output.name}.unfinished")
        self._record, self._results = self.folder / "job.json", self.folder / "results.jsonl"
        self._job: dict[str, Any] = {}

    @property
    def has_results(self) -> bool:
        return self._record.exists() and self._results.exists() and self._results.stat().st_size > 0

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and leave the folder behind only if it is worth resuming."""
        if not self.output.parent.is_dir():
            raise InputError(f"cannot write {self.output}: there is no folder {self.output.parent}")
        if self.output.exists() and not self.output.is_file():
            raise InputError(f"cannot write {self.output}: it is not a plain file")
        if self.folder.exists() and any(e.name not in _OWN_FILES for e in self.folder.iterdir()):
            raise InputError(f"{self.folder} holds files that are not a job's: move them")
        self.folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.folder / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another run is writing {self.output}") from None
        try:
            with lock:
                self._check_what_is_there()
                yield
        finally:
            for name in ("input", "draft") if self.has_results else _OWN_FILES:
                (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                self.folder.rmdir()

    def _check_what_is_there(self) -> None:
        if self.has_results and self._resume:
            try:
                self._job = dict(json.loads(self._record.read_bytes()))
            except (ValueError, TypeError) as error:
                raise StorageError(f"{self._record} is damaged: start again") from error
            if self._job.get("format") != FORMAT:
                raise StorageError(f"{self.folder} is from another release: start again")
        elif self.has_results and not self._overwrite:
            raise InputError(
                f"{self.folder} holds an unfinished job: go on with --resume, or start again "
                "with --overwrite"
            )
        self._keep_what_is_theirs()

    def _keep_what_is_theirs(self) -> None:
        if not self.output.exists() or self._overwrite:
            return
        if checksum(self.output) not in self._job.get("may_replace", ()):
            finished = ", with nothing to resume" if self._resume and not self._job else ""
            raise InputError(
                f"{self.output} exists{finished}: choose a new file, or replace it with --overwrite"
            )

    def begin(self, depends_on: Mapping[str, Any]) -> None:
        """Record what the results depend on, or make sure that it is as recorded."""
        sums = {
            name: hashlib.sha256(json.dumps(value).encode()).hexdigest()
            for name, value in depends_on.items()
        }
        if not self._job:
            self._results.write_bytes(b"")
            self._job = {"format": FORMAT, "depends_on": sums, "may_replace": []}
            self._allow_replacing(self.output)
        elif changed := [name for name in sums if sums[name] != self._job["depends_on"][name]]:
            raise InputError(
                f"cannot resume: the {' and '.join(changed)} changed since the job began; "
                "start again with --overwrite in place of --resume"
            )
        with self._results.open("rb+") as file:  # drop what a crash left half written
            file.truncate(sum(size for size, _ in self._whole_lines()))

    def _allow_replacing(self, path: Path) -> None:
        """Let a resumed run replace an output with the contents that `path` has now."""
        if path.exists():
            self._job["may_replace"].append(checksum(path))
        spare = self.folder / "job.new"
        with _durable(spare, "wb") as file:
            file.write(json.dumps(self._job).encode())
        spare.replace(self._record)

    def _whole_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self._results.open("rb") as file, suppress(ValueError):
            for line in file:
                if line.endswith(b"\n"):
                    yield len(line), json.loads(line)

    def results(self) -> Iterator[dict[str, Any]]:
        return (saved for _, saved in self._whole_lines())

    def add(self, results: Iterable[Mapping[str, Any]]) -> None:
        with _durable(self._results, "ab") as file:
            file.writelines(json.dumps(result).encode() + b"\n" for result in results)

    @contextmanager
    def finishing(self) -> Iterator[IO[bytes]]:
        """A file to write the output to. It takes the output's place once it is whole."""
        draft = self.folder / "draft"
        with _durable(draft, "wb") as file:
            yield file
        self._keep_what_is_theirs()
        if self.output.exists():
            draft.chmod(self.output.stat().st_mode)
        self._allow_replacing(draft)  # in case of a crash between the next two steps
        draft.replace(self.output)
        self.discard()

    def discard(self) -> None:
        self._record.unlink()


@contextmanager
def _durable(path: Path, mode: str) -> Iterator[IO[bytes]]:
    with path.open(mode) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
