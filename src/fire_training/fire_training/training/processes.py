"""Device selection, and the process group under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from fire_common.errors import FireError

COLLECTIVE_TIMEOUT = timedelta(hours=2)  # must exceed a validation, during which the other processes wait


@dataclass(frozen=True)
class TrainingProcessGroup:
    """The device and rank of this process among `world_size` training processes."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_primary(self) -> bool:
        """Whether this process validates and writes the run's files."""
        return self.rank == 0

    def gather_values(self, value: Any) -> list[Any]:
        """Return the `value` of every process, by rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            dist.all_gather_object(values, value)
        return values


@contextmanager
def join_process_group(device_name: str = "auto") -> Iterator[TrainingProcessGroup]:
    """Yield the group that `torchrun` started, or else a group of one process, on the device `device_name`."""
    device = _select_device(device_name)
    if not dist.is_torchelastic_launched():
        yield TrainingProcessGroup(device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=COLLECTIVE_TIMEOUT)
    try:
        yield TrainingProcessGroup(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


def _select_device(device_name: str) -> torch.device:
    if device_name not in ("auto", "cpu", "cuda"):
        raise FireError(f"--device must be auto, cpu or cuda, not '{device_name}'.")
    if device_name == "cpu" or (device_name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if device.index >= torch.cuda.device_count():
        raise FireError(f"PyTorch finds {torch.cuda.device_count()} GPUs, so it cannot use {device}.")
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    return device
