"""Which cores and GPUs each local worker gets."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from lightning_text.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    threads: int
    cpus: tuple[int, ...] = ()  # Empty: not pinned
    gpus: tuple[str, ...] | None = None  # None: whatever is visible already

    def enter(self) -> None:
        """Confine this process, before it has done any work."""
        import torch
        from threadpoolctl import threadpool_limits

        if self.cpus and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, self.cpus)
        if self.gpus is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus)
        os.environ["OMP_NUM_THREADS"] = str(self.threads)
        torch.set_num_threads(self.threads)
        threadpool_limits(self.threads)  # NumPy's BLAS read the variable long ago.


def asked_threads() -> int | None:
    value = os.environ.get("OMP_NUM_THREADS", "")
    return int(value) or None if value.isdecimal() else None


def physical_cores() -> list[list[int]]:
    """The CPUs that this process may use, with hyperthreads of one core together."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    cores: dict[str, list[int]] = {}
    for cpu in sorted(allowed):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    return list(cores.values())


def visible_gpus() -> list[str]:
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]


def usual_workers(gpus_per_job: float | None, remote: bool = False) -> int:
    """One for each GPU. On a CPU, two jobs on a core each do more than one on both, but each takes longer."""
    if remote:
        return 1
    if gpus_per_job != 0 and (gpus := len(visible_gpus())):
        return max(int(gpus / (gpus_per_job or 1) + 1e-9), 1)
    return math.ceil(math.sqrt(len(physical_cores())))


def places(workers: int, cores: list[list[int]], gpus: list[str], gpus_per_job: float | None) -> list[Place]:
    if gpus_per_job:
        room = len(gpus) // int(gpus_per_job) if gpus_per_job >= 1 else len(gpus) * int(1 / gpus_per_job + 1e-9)
        if workers > room:
            raise UserError(
                f"--workers {workers} with --gpus_per_job {gpus_per_job:g} needs more GPUs than the {len(gpus)} here. "
                "Lower one of them, or use a cluster with --ray."
            )
        gpus = gpus[: workers * int(gpus_per_job)] if gpus_per_job >= 1 else gpus
    if workers > len(cores):  # Better a hyperthread each than no CPU of one's own.
        cores = [[cpu] for core in cores for cpu in core]
    result = []
    for slot in range(workers):
        own = _share(cores, slot, workers)
        devices = () if gpus_per_job == 0 else tuple(_share(gpus, slot, workers)) if gpus else None
        result.append(Place(asked_threads() or len(own), tuple(cpu for core in own for cpu in core), devices))
    return result


def _share(items: list[T], slot: int, workers: int) -> list[T]:
    """Equal shares, so that jobs' timings compare; with too few to go round, workers double up."""
    size = len(items) // workers
    return items[slot * size : (slot + 1) * size] if size else [items[slot % len(items)]]
