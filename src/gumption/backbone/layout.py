"""Packed sequences: linear layers see no padding, and attention sees rectangles."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Layout:
    """How sequences of the given lengths lie end to end along a tensor's first axis."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = list(lengths)
        self.rows, self.longest = len(lengths), max(lengths)
        sizes = torch.tensor(self.lengths, device=device)
        self.real = torch.arange(self.longest, device=device) < sizes[:, None]
        even = min(lengths) == self.longest
        self._places = None if even else self.real.flatten().nonzero()[:, 0]

    def pad(self, packed: Tensor) -> Tensor:
        """[tokens, ...] to [rows, longest, ...], filled with zeros."""
        if self._places is not None:
            blank = packed.new_zeros(self.rows * self.longest, *packed.shape[1:])
            packed = blank.index_copy_(0, self._places, packed)
        return packed.view(self.rows, self.longest, *packed.shape[1:])

    def pack(self, padded: Tensor) -> Tensor:
        """[rows, longest, ...] to [tokens, ...]."""
        flat = padded.flatten(0, 1)
        return flat if self._places is None else flat.index_select(0, self._places)

    def places(self) -> Tensor:
        """Each token's index in the packed form, [rows, longest], and -1 for the padding."""
        return self.pad(torch.arange(1, sum(self.lengths) + 1, device=self.real.device)) - 1

    def mask(self) -> Tensor:
        """Minus infinity at the padding and 0 elsewhere, [rows, longest]."""
        return torch.where(self.real, 0.0, -torch.inf)

    def sums(self, packed: Tensor) -> Tensor:
        """Each sequence's total."""
        return self.pad(packed).sum(1)


def batches_by_length(lengths: Sequence[int], rows: int, tokens: int) -> list[list[int]]:
    """Indices in batches of like length, each within `rows` and, once padded, `tokens`."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or len(batches[-1]) >= min(rows, tokens // max(1, lengths[index])):
            batches.append([])
        batches[-1].append(index)
    return batches
