"""Reading a file that was dropped on the page."""

import os
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from multiprocessing import get_context

from gumption.data.inputs import Item, Reading, read_inputs
from gumption.errors import InputError
from gumption.jobs.columns import write_results
from gumption.jobs.tasks import Task
from gumption.results import Result
from gumption.tables import Row, Source, Table, as_text, output_format

MAX_ROWS = 10_000
_MAX_UNPACKED, _CELL_OVERHEAD = 10_000_000, 10
_READER_BYTES, _READER_SECONDS = 2 << 30, 20


class TooLarge(InputError):
    """A file that is small enough to send, and too large to hold."""


@dataclass(frozen=True)
class Upload:
    """A table, the items in its rows, and their results so far."""

    task: Task
    suffix: str  # of the download
    table: Table
    rows: list[Row]
    items: list[Item]
    results: list[Result] = field(default_factory=list)

    def download(self) -> bytes:
        """What the command line would write."""
        file, name = BytesIO(), f"results{self.suffix}"
        write_results(
            file, name, self.task.kind, self.table, lambda: self.rows, lambda: self.results
        )
        return file.getvalue()


def read_upload(source: Source, task: Task, reading: Reading) -> Upload:
    """In a process of its own: a tiny workbook can unpack to more than the memory there is."""
    with ProcessPoolExecutor(1, get_context("spawn"), _limit_process) as reader:
        try:
            return reader.submit(_read, source, task, reading).result()
        except (BrokenExecutor, MemoryError):
            raise TooLarge("the file takes too much memory or time to read") from None


def _limit_process() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each would reserve memory that counts
    if sys.platform != "win32":
        from resource import RLIMIT_CORE, RLIMIT_CPU, RLIMIT_DATA, setrlimit

        limits = {RLIMIT_CORE: 0, RLIMIT_CPU: _READER_SECONDS, RLIMIT_DATA: _READER_BYTES}
        for kind, most in limits.items():
            with suppress(ValueError):  # the limit is lower already
                setrlimit(kind, (most, most))


def _read(source: Source, task: Task, reading: Reading) -> Upload:
    inputs = read_inputs(source, task.reads, reading)
    upload = Upload(task, _suffix(source), replace(inputs.table, rows=iter(())), [], [])
    size = 0
    for row, item in inputs:
        size += sum(_CELL_OVERHEAD + len(as_text(cell)) for cell in row.cells.values())
        if item.number > MAX_ROWS:
            raise TooLarge(f"the file has more rows than the page's limit of {MAX_ROWS:,}")
        if size > _MAX_UNPACKED:
            raise TooLarge("the file unpacks to more than the page's limit of 10 MB")
        upload.rows.append(row)
        upload.items.append(item)
    if not upload.rows:
        raise InputError("the file has no rows")
    return upload


def _suffix(source: Source) -> str:
    """The file's own format, if it can be written."""
    try:
        return output_format(source.name)
    except InputError:
        return ".xlsx" if source.suffix in (".xls", ".xlsm", ".xlsb", ".ods") else ".csv"
