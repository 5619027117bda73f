"""Bytes, text and lines, streamed from a file, an upload or standard input."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from gumption.errors import InputError

LONGEST = 8_000_000  # characters held while looking for the end of a row
_BLOCK = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Source:
    """A file, its bytes, or with neither standard input. `name` gives its format."""

    name: str
    data: Path | bytes | None

    @classmethod
    def of(cls, given: "Source | str | os.PathLike[str]") -> "Source":
        """The source at a path, where "-" is standard input."""
        if isinstance(given, Source):
            return given
        return cls("standard input", None) if given == "-" else cls(os.fspath(given), Path(given))

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_stream(self) -> bool:
        """Whether it can be read only once."""
        if isinstance(self.data, Path):
            return self.data.is_fifo() or self.data.is_char_device()
        return self.data is None

    def open(self) -> io.BufferedReader:
        if isinstance(self.data, bytes):
            return io.BufferedReader(io.BytesIO(self.data))
        # Not sys.stdin.buffer: Python aborts at exit if a thread is still waiting on that.
        return self.data.open("rb") if self.data else open(sys.stdin.fileno(), "rb", closefd=False)


@contextmanager
def open_bytes(path: Path | Source) -> Iterator[io.BufferedReader]:
    """Open a file, unpacking it if it is gzip."""
    source = Source.of(path)
    try:
        with source.open() as file:
            packed = source.name.lower().endswith(".gz") or file.peek(2).startswith(b"\x1f\x8b")
            yield cast("io.BufferedReader", gzip.GzipFile(fileobj=file)) if packed else file
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {source.name}: {cause}") from error


def read_blocks(file: io.BufferedReader, name: str) -> Iterator[str]:
    """UTF-8, UTF-16 or Windows-1252 text, as it arrives, with every line end made "\\n"."""
    read = file.read if file.seekable() else file.read1
    line_ends, decoder = io.IncrementalNewlineDecoder(None, translate=True), None
    while block := read(_BLOCK):
        if not decoder and not block.isascii():  # up to here, the encoding made no difference
            while block[-1] > 127 and len(block) < 2 * _BLOCK and (rest := file.read(2)):
                block += rest  # of the last character
            decoder = codecs.getincrementaldecoder(_encoding(block, name))("surrogateescape")
        text = decoder.decode(block) if decoder else block.decode()
        if text := line_ends.decode(text).replace("\ufeff", ""):
            yield text
    yield line_ends.decode(decoder.decode(b"", final=True) if decoder else "", final=True)


def _encoding(sample: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise not_text(name)
    return match.encoding


def not_text(name: str) -> InputError:
    return InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8")


def split_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Lines with their ends. Of one longer than `LONGEST`, only so much is kept as shows that."""
    started = ""
    for block in blocks:
        *ended, rest = block.split("\n")
        for line in ended:
            yield f"{started}{line}\n"
            started = ""
        if len(started) <= LONGEST:
            started += rest
    if started:
        yield started


def read_lines(path: Path | Source) -> Iterator[str]:
    """The lines of a text file, all of which must be sound."""
    name = Source.of(path).name
    with open_bytes(path) as file:
        for number, line in enumerate(split_lines(read_blocks(file, name)), 1):
            if len(line) > LONGEST:
                raise InputError(f"{name}, line {number} is too long: the limit is 1 MB")
            if not line.isascii() and _UNDECODED.search(line):
                raise InputError(f"{name}, line {number} is not in the encoding of those above it")
            yield line
