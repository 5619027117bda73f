"""A task run over a file, in flat memory."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gumption.data.inputs import Inputs, Item, Reading, read_inputs
from gumption.engine import Gumption
from gumption.errors import InputError
from gumption.jobs.batches import in_batches, with_pauses
from gumption.jobs.columns import write_results
from gumption.jobs.journal import Journal
from gumption.jobs.tasks import Task
from gumption.results import Check, Failure, Result
from gumption.storage import checksum
from gumption.tables import Source, output_format, survey

log = logging.getLogger("gumption")
Show = Callable[[Result], None]


@dataclass
class Summary:
    """How many rows had each verdict, were "answered", or "failed"."""

    counts: Counter[str] = field(default_factory=Counter)
    first_error: str | None = None

    def add(self, result: Result) -> None:
        if isinstance(result, Failure):
            self.counts["failed"] += 1
            self.first_error = self.first_error or result.error
        else:
            self.counts[result.verdict if isinstance(result, Check) else "answered"] += 1

    def __str__(self) -> str:
        names = [
            name for name in ("sensible", "unsure", "nonsense", "answered") if self.counts[name]
        ]
        parts = ", ".join(f"{self.counts[name]:,} {name}" for name in [*names, "failed"])
        total, first = self.counts.total(), self.first_error
        line = f"{total:,} {'row' if total == 1 else 'rows'}: {parts}."
        return f"{line} The first failure was {first}." if first else line


@dataclass(frozen=True)
class Job:
    """`make_engine` is called wherever the task runs: here, or on each worker of Ray at `ray`."""

    task: Task
    make_engine: Callable[[], Gumption] = Gumption
    reading: Reading = field(default_factory=Reading)
    ray: str | None = None

    @cached_property
    def engine(self) -> Gumption:
        return self.make_engine()

    def stream(self, source: Source, show: Show, bar: bool = True) -> Summary:
        """Hand each row's result to `show`, in order, as it is ready."""
        items, summary = (item for _, item in self._open(source)), Summary()
        total = None if source.is_stream else sum(1 for _ in self._open(source).table.rows)
        with self._progress(0, total, bar) as advance:
            for results in self._results(with_pauses(items) if source.is_stream else items):
                for result in results:
                    summary.add(result)
                    show(result)
                advance(len(results))
        _require_rows(source, summary.counts.total())
        return summary

    def write(
        self,
        source: Source,
        output: Path,
        *,
        resume: bool = False,
        overwrite: bool = False,
        show: Show | None = None,
    ) -> Summary:
        """Write the rows of `source`, with their results, to `output`."""
        output_format(output.name)
        paths = [path for path in (source.data, output) if isinstance(path, Path) and path.exists()]
        if len(paths) == 2 and output.samefile(paths[0]):
            raise InputError(f"{output} is the input: choose a new file for the output")
        journal = Journal(output, resume, overwrite)
        with journal.claimed():
            if source.is_stream:  # kept, so that it can be summed and read again
                with source.open() as stream, (journal.folder / "input").open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
                source = replace(source, data=journal.folder / "input")
            try:
                return self._write(source, journal, show)
            except (KeyboardInterrupt, OSError) as error:
                kept = " The rows done so far are kept: go on with --resume." * journal.has_results
                if isinstance(error, OSError):
                    cause = error.strerror or error
                    raise InputError(f"cannot finish {output}: {cause}.{kept}") from error
                log.warning("Stopped.%s", kept)
                raise

    def _write(self, source: Source, journal: Journal, show: Show | None) -> Summary:
        assert isinstance(source.data, Path)
        name, table = journal.output.name, self._open(source).table
        contents = checksum(source.data)
        total = survey((row.cells for row in table.rows), name).rows
        _require_rows(source, total)
        options = [asdict(self.task), asdict(self.reading)]
        read = {"input": [contents, table.columns, total], "options": options}
        journal.begin(read | self.task.depends_on(self.engine))
        if done := sum(1 for _ in journal.results()):
            log.info("Resuming after row %s of %s.", f"{done:,}", f"{total:,}")
        with self._progress(done, total) as advance:
            for results in self._results(
                item for _, item in islice(self._open(source), done, None)
            ):
                journal.add(result.to_dict() for result in results)
                advance(len(results))

        def saved() -> Iterator[Result]:
            return map(self.task.restore, journal.results())

        if checksum(source.data) != contents:
            journal.discard()
            raise InputError(f"{source.name} changed while it was being read: start again")
        summary = Summary()
        for result in saved():
            summary.add(result)
            if show:
                show(result)
        with journal.finishing() as file:
            write_results(
                file, name, self.task.kind, table, lambda: self._open(source).table.rows, saved
            )
        return summary

    def _open(self, source: Source) -> Inputs:
        return read_inputs(source, self.task.reads, self.reading)

    def _results(self, items: Iterable[Item | None]) -> Iterator[list[Result]]:
        if self.ray is None:
            return (self.task.run(self.engine, batch) for batch in in_batches(items))
        from gumption.jobs.cluster import on_ray

        return on_ray(self.ray, self.task, self.make_engine, in_batches(items))

    @contextmanager
    def _progress(
        self, done: int, total: int | None, wanted: bool = True
    ) -> Iterator[Callable[[int], None]]:
        columns, console = (
            (*Progress.get_default_columns(), MofNCompleteColumn()),
            Console(stderr=True),
        )
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=False,
            disable=not (wanted and console.is_terminal), speed_estimate_period=600,
        ) as bar:  # fmt: skip
            name = bar.add_task(self.task.kind, total=total, completed=done)
            yield lambda rows: bar.advance(name, rows)


def _require_rows(source: Source, count: int) -> None:
    if not count:
        raise InputError(f"{source.name} has no rows")
