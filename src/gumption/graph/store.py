"""A compiled graph: memory-mapped arrays of concepts and the edges between them."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from anyascii import anyascii
from numpy.typing import ArrayLike, NDArray

from gumption.graph.words import is_content, split_words
from gumption.storage import Format

if TYPE_CHECKING:
    from gumption.graph.lookup import Neighbors, Paths

FORMAT = Format("graph", 1)
Arrays = dict[str, NDArray[Any]]
Direction = Literal["out", "in", "both"]


def phrase_hash(phrase: str) -> int:
    """The hash by which a phrase, as `split_words` joined by spaces, is looked up."""
    return zlib.crc32(phrase.encode())


def spelling(name: str) -> str:
    """A concept's name without its case, accents, hyphens, full stops or possessive."""
    return " ".join(re.sub(r"(?<=[a-z])(?:[-.]|'s\b)", " ", anyascii(name).lower()).split())


def concept_arrays(names: list[str]) -> tuple[Arrays, int]:
    """The arrays that hold and index concepts' names, and the most words in any name."""
    hashes, has_content = np.empty(len(names), np.uint32), np.empty(len(names), bool)
    longest_phrase = 1
    for index, name in enumerate(names):
        words = split_words(name)
        hashes[index] = phrase_hash(" ".join(words))
        has_content[index] = any(map(is_content, words))
        longest_phrase = max(longest_phrase, len(words))
    order = hashes.argsort(kind="stable")
    encoded = [name.encode() for name in names]
    arrays: Arrays = {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "text_starts": np.cumsum([0, *map(len, encoded)], dtype=np.int64),
        "hashes": hashes[order],
        "hashed": order.astype(np.int32),
        "has_content": has_content,
    }
    return arrays, longest_phrase


@dataclass(frozen=True)
class Stored:
    """The contents of a graph's folder, or of the folder of an edit to one."""

    details: dict[str, Any]
    arrays: Arrays
    files: dict[str, str] = field(default_factory=dict)  # their checksums, once loaded

    @classmethod
    def load(cls, folder: Path, kind: Format = FORMAT) -> Self:
        """Check a folder and map its arrays."""
        details = kind.open(folder)
        del details["kind"], details["format"]
        files = details.pop("files")
        mapped = {Path(name).stem: np.load(folder / name, mmap_mode="r") for name in files}
        return cls(details, {name: np.asarray(array) for name, array in mapped.items()}, files)

    def save(self, folder: Path, kind: Format = FORMAT, *, replace: bool = False) -> None:
        """Write a folder, whole or not at all."""
        with kind.write(folder, self.details, replace=replace) as draft:
            for name, array in self.arrays.items():
                np.save(draft / f"{name}.npy", array)


class Graph:
    """Concepts are numbered from the best connected down. Each fact is an edge at both its ends.

    The edges of concept c are `starts[c]:starts[c + 1]`, sorted by neighbour. An edge's code is
    2 * its index in `relations`, + 1 if c is the fact's tail. `added` lists the edges of a user's
    own facts, whose new concepts come last.
    """

    def __init__(self, stored: Stored, name: str) -> None:
        self.stored, self.name = stored, name
        details, arrays = stored.details, {"added": np.empty(0, np.int64)} | stored.arrays
        for array in arrays.values():  # numba would compile again for arrays that can be written
            array.flags.writeable = False
        self.checksum: str = details["source_checksum"]
        self.relations: list[str] = list(details["relations"])
        self.fact_counts: dict[str, int] = details["relations"]
        self.longest_phrase: int = details["longest_phrase"]
        self.starts, self.neighbors = arrays["starts"], arrays["neighbors"]
        self.codes, self.weights, self.added = arrays["codes"], arrays["weights"], arrays["added"]
        self.has_content = arrays["has_content"]
        self._text, self._text_starts = arrays["text"].data, arrays["text_starts"].data
        self._hashes, self._hashed = arrays["hashes"], arrays["hashed"].data

    def __len__(self) -> int:
        return len(self.starts) - 1

    def find_neighbors(
        self,
        word: str,
        *,
        relations: str | Iterable[str] = (),
        direction: Direction = "both",
        limit: int = 20,
    ) -> "Neighbors":
        """The facts about a word or phrase: a user's own first, then the heaviest.

        The word is the head of the facts that lead "out". Facts about its other forms come after
        those about the form that was typed. An unknown word or relation raises `InputError`.
        """
        from gumption.graph.lookup import find_neighbors

        return find_neighbors(self, word, relations, direction, limit)

    def find_paths(
        self,
        start: str,
        end: str,
        *,
        relations: str | Iterable[str] = (),
        hops: int = 4,
        limit: int = 10,
    ) -> "Paths":
        """The paths of up to `hops` facts between two words or phrases, shortest first.

        Among paths of one length, those with more of a user's own facts come first, then the
        heaviest. An unknown word or relation raises `InputError`.
        """
        from gumption.graph.lookup import find_paths

        return find_paths(self, start, end, relations, hops, limit)

    def concept(self, index: int) -> str:
        """A concept's name."""
        return str(self._text[self._text_starts[index] : self._text_starts[index + 1]], "utf-8")

    def find(self, phrases: Sequence[str]) -> dict[str, int]:
        """The concept of each phrase that has one."""
        found = {}
        for phrase, candidates in self._candidates(phrases):
            for index in candidates:
                name = self.concept(index)
                if name == phrase or " ".join(split_words(name)) == phrase:
                    found[phrase] = index
                    break
        return found

    def spelt(self, names: Sequence[str]) -> list[list[int]]:
        """The concepts that have each name's `spelling`, the best connected first."""
        found = self._candidates([" ".join(split_words(name)) for name in names])
        return [
            [index for index in candidates if spelling(self.concept(index)) == spelling(name)]
            for name, (_, candidates) in zip(names, found, strict=True)
        ]

    def fact(self, origin: int, edge: int) -> tuple[str, str, str]:
        """Head, relation and tail, as stored, of an edge of the concept `origin`."""
        relation, backward = divmod(int(self.codes[edge]), 2)
        near, far = self.concept(origin), self.concept(self.neighbors[edge])
        head, tail = (far, near) if backward else (near, far)
        return head, self.relations[relation], tail

    def is_added(self, edges: ArrayLike) -> NDArray[np.bool_]:
        """Whether each edge belongs to one of a user's own facts."""
        edges = np.asarray(edges)
        return self.added.searchsorted(edges, side="right") > self.added.searchsorted(edges)

    def _candidates(self, phrases: Sequence[str]) -> Iterator[tuple[str, Sequence[int]]]:
        wanted = np.array([phrase_hash(phrase) for phrase in phrases], dtype=np.uint32)
        firsts = self._hashes.searchsorted(wanted).tolist()
        lasts = self._hashes.searchsorted(wanted, side="right").tolist()
        for phrase, first, last in zip(phrases, firsts, lasts, strict=True):
            yield phrase, self._hashed[first:last]
