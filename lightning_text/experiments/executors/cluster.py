"""Jobs on a Ray cluster. Each Ray worker keeps a fork server, so a job runs there just as it does locally."""

import logging
import os
import pickle
import socket
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lightning_text.errors import UserError, import_extra
from lightning_text.experiments.executors.base import Executor, Job, Outcome
from lightning_text.experiments.executors.placement import Place, asked_threads
from lightning_text.experiments.executors.process import Answer, start_fork_server, start_job

log = logging.getLogger(__name__)
_FORWARDED = ("LT_", "WANDB_")  # The rest of a job's environment is its machine's own.


class RayExecutor(Executor):
    remote = True

    def __init__(self, workers: int, address: str, gpus_per_job: float | None = None) -> None:
        super().__init__(workers)
        self.ray = ray = import_extra("ray", "ray")
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            try:
                _check_reachable(address)
                ray.init(address=address, logging_level=logging.WARNING)
            except (OSError, ValueError) as error:
                raise UserError(
                    f"--ray {address}: cannot reach a Ray cluster there ({error}). "
                    "Start one with `ray start --head`, and give the host:port that it prints."
                ) from error
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = float(any(node.get("GPU") for node in nodes)) if gpus_per_job is None else gpus_per_job
        self.threads = asked_threads() or 1
        if not any(node.get("GPU", 0) >= gpus and node.get("CPU", 0) >= self.threads for node in nodes):
            log.warning("No Ray node has %g GPUs and %d CPUs. Jobs will wait until one joins.", gpus, self.threads)
        # No retries: the caller decides what a death means. max_calls=0 keeps the worker, and its fork server.
        self._task = ray.remote(num_cpus=self.threads, num_gpus=gpus, max_retries=0, max_calls=0)(_run_on_worker)

    def start(self, job: Job, slot: int) -> tuple[Job, Any, float]:
        env = {name: value for name, value in os.environ.items() if name.startswith(_FORWARDED)} | dict(job.env)
        call = pickle.dumps((job.function, job.args))
        task = self._task.options(name=job.name).remote(call, env, job.log, Place(self.threads), Path.cwd())
        return job, task, time.perf_counter()

    def wait(self) -> tuple[int, Outcome]:
        slots = {task: slot for slot, (_, task, _) in self.running.items()}
        slot = slots[self.ray.wait(list(slots))[0][0]]
        job, task, started = self.running[slot]
        try:
            return slot, self.ray.get(task).outcome(job)
        except self.ray.exceptions.RayError as error:
            reason = f"The Ray worker failed. {type(error).__name__}: {getattr(error, 'cause', error)}"
            return slot, Outcome(job, None, reason, time.perf_counter() - started)

    def cancel(self, running: tuple[Job, Any, float]) -> None:
        self.ray.cancel(running[1], force=True)

    def close(self) -> None:
        super().close()
        if self._connected_here:
            self.ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    if address == "auto":
        return
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("the address has no port")
    socket.create_connection((parts.hostname, parts.port), timeout=10).close()


def _run_on_worker(call: bytes, env: dict[str, str], log: Path | None, place: Place, folder: Path) -> Answer:
    if folder.is_dir():
        os.chdir(folder)
    start_fork_server()
    child = start_job(call, {**os.environ, **env}, log, place)
    try:
        return child.answer()
    finally:
        child.kill()
