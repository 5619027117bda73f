"""The processes that train together, under `accelerate launch` or alone."""

import os
from collections.abc import Sequence
from typing import TypeVar

import torch
from accelerate import Accelerator
from torch import nn

T = TypeVar("T")


class Team:
    """Each holds the whole model and takes its share of every batch. The first one writes."""

    def __init__(self, device: torch.device) -> None:
        # Accelerate holds a process to its first device. One that is alone needs none from it.
        alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
        self.accelerator = Accelerator(cpu=alone or device.type == "cpu", device_placement=False)
        self.size: int = self.accelerator.num_processes
        self.rank: int = self.accelerator.process_index
        self.leads = self.rank == 0
        self.device: torch.device = self.accelerator.device if self.size > 1 else device

    def share(self, batch: Sequence[T]) -> Sequence[T]:
        """This process's part of a batch. It may be empty."""
        return batch[self.rank :: self.size]

    def wait(self) -> None:
        """Return once every process is here."""
        self.accelerator.wait_for_everyone()

    def total(self, value: float) -> float:
        """The sum of a value over the processes."""
        return float(self.accelerator.reduce(torch.tensor(value, device=self.device), "sum"))

    def sum_gradients(self, weights: Sequence[nn.Parameter]) -> None:
        """Give every process the whole batch's gradients. A weight that none used keeps none."""
        if self.size == 1:
            return
        used = torch.tensor([float(each.grad is not None) for each in weights], device=self.device)
        for weight, count in zip(weights, self.accelerator.reduce(used, "sum"), strict=True):
            if count:
                own = torch.zeros_like(weight) if weight.grad is None else weight.grad
                weight.grad = self.accelerator.reduce(own.contiguous(), "sum")
