"""Run many jobs, each in a process of its own: on this machine, or on a Ray cluster."""

import argparse
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from lightning_text.errors import UserError
from lightning_text.experiments.executors.base import Executor, Job, Outcome
from lightning_text.experiments.executors.training import train

__all__ = ["Executor", "Job", "Outcome", "add_executor_arguments", "executor_from", "open_executor", "train"]


@contextmanager
def open_executor(workers: int = 1, *, ray: str | None = None, gpus_per_job: float | None = None) -> Iterator[Executor]:
    """An executor that runs `workers` jobs at once. Leaving the block stops any that are still running."""
    from lightning_text.experiments.executors.cluster import RayExecutor
    from lightning_text.experiments.executors.local import LocalExecutor

    if workers < 1:
        raise UserError(f"--workers must be at least 1, not {workers}.")
    if gpus_per_job is not None and not (0 <= gpus_per_job < math.inf and (gpus_per_job < 1 or gpus_per_job % 1 == 0)):
        raise UserError(f"--gpus_per_job must be a whole number, or a fraction below 1, not {gpus_per_job}.")
    executor = RayExecutor(workers, ray, gpus_per_job) if ray else LocalExecutor(workers, gpus_per_job)
    with closing(executor):
        yield executor


def add_executor_arguments(parser: argparse.ArgumentParser, workers: int | None = 1) -> None:
    add = parser.add_argument
    usual = workers or "one for each GPU, or about the square root of the cores"
    add("--workers", type=int, default=workers, metavar="N", help=f"jobs that run at once (default {usual})")
    add("--ray", metavar="ADDRESS", help="run them on this Ray cluster: host:port, ray://host:port or auto")
    add("--gpus_per_job", type=float, metavar="G", help="GPUs for each job; a fraction lets jobs share one")


def executor_from(args: argparse.Namespace) -> AbstractContextManager[Executor]:
    """`open_executor` for the flags of `add_executor_arguments`."""
    return open_executor(args.workers, ray=args.ray, gpus_per_job=args.gpus_per_job)
