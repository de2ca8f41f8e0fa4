"""Several processes training together, as `torchrun` and `accelerate launch` start them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from earmark.core.errors import EarmarkError
from earmark.nn.devices import choose_device


@dataclass(frozen=True)
class Processes:
    """This process's place among them. Alone, every method is trivial."""

    device: torch.device
    rank: int = 0
    local_rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        """The main process validates, reports and writes."""
        return self.rank == 0

    def gather[Value](self, value: Value) -> list[Value]:
        """Each process's value, the main process's first."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    @contextmanager
    def one_per_machine_first(self) -> Iterator[None]:
        """The others enter once that one has left, and find its files."""
        if self.local_rank:
            distributed.barrier()
        yield
        if self.count > 1 and not self.local_rank:
            distributed.barrier()


@contextmanager
def process_group(device_name: str) -> Iterator[Processes]:
    device, count = choose_device(device_name), int(os.environ.get("WORLD_SIZE", 1))
    local_rank = int(os.environ.get("LOCAL_RANK", 0)) if count > 1 else 0
    if count > 1 and device.type not in ("cpu", "cuda"):
        raise EarmarkError(f"several processes can train on cpu or cuda, and not on {device.type}: start one")
    if device.type == "cuda":
        device = choose_device(f"cuda:{local_rank if count > 1 else device.index or 0}")
        torch.cuda.set_device(device)
    if count == 1:
        yield Processes(device)
        return
    backend = "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"  # Windows has no NCCL
    # The others wait while the main process caches or validates, which may take hours.
    distributed.init_process_group(backend, timeout=timedelta(days=1))
    try:
        yield Processes(device, distributed.get_rank(), local_rank, count)
        # Lets gloo's thread free the last tensors, which takes the GIL. torch 2.4 would wait for it while holding that.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
