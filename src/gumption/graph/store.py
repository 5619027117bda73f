"""A compiled graph: memory-mapped arrays of concepts and the edges between them."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gumption.graph.words import split_words
from gumption.storage import Format

FORMAT = Format("graph", 1)


def phrase_hash(phrase: str) -> int:
    """The hash by which a phrase, as `split_words` joined by spaces, is looked up."""
    return zlib.crc32(phrase.encode())


class Graph:
    """Concepts are numbered from the best connected down. Each fact is an edge at both its ends.

    The edges of concept c are `starts[c]:starts[c + 1]`, sorted by neighbour. An edge's code is
    2 * its index in `relations`, + 1 if c is the fact's tail.
    """

    def __init__(self, folder: Path, name: str) -> None:
        manifest = FORMAT.open(folder)
        self.name = name
        self.checksum: str = manifest["source_checksum"]
        self.relations: list[str] = list(manifest["relations"])
        self.fact_counts: dict[str, int] = manifest["relations"]
        self.longest_phrase: int = manifest["longest_phrase"]

        def mapped(array: str) -> NDArray[Any]:
            return np.asarray(np.load(folder / f"{array}.npy", mmap_mode="r"))

        self.starts, self.neighbors = mapped("starts"), mapped("neighbors")
        self.codes, self.weights = mapped("codes"), mapped("weights")
        self.has_content = mapped("has_content")
        self._text, self._text_starts = mapped("text").data, mapped("text_starts").data
        self._hashes, self._hashed = mapped("hashes"), mapped("hashed").data

    def __len__(self) -> int:
        return len(self.starts) - 1

    def concept(self, index: int) -> str:
        """A concept's name."""
        return str(self._text[self._text_starts[index] : self._text_starts[index + 1]], "utf-8")

    def find(self, phrases: Sequence[str]) -> dict[str, int]:
        """The concept of each phrase that has one."""
        wanted = np.array([phrase_hash(phrase) for phrase in phrases], dtype=np.uint32)
        firsts = self._hashes.searchsorted(wanted).tolist()
        lasts = self._hashes.searchsorted(wanted, side="right").tolist()
        found = {}
        for phrase, first, last in zip(phrases, firsts, lasts, strict=True):
            for index in self._hashed[first:last]:
                name = self.concept(index)
                if name == phrase or " ".join(split_words(name)) == phrase:
                    found[phrase] = index
                    break
        return found

    def fact(self, origin: int, edge: int) -> tuple[str, str, str]:
        """Head, relation and tail, as stored, of an edge of the concept `origin`."""
        relation, backward = divmod(int(self.codes[edge]), 2)
        near, far = self.concept(origin), self.concept(self.neighbors[edge])
        head, tail = (far, near) if backward else (near, far)
        return head, self.relations[relation], tail
