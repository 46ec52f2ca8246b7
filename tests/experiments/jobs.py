"""What the executor and sweep tests run in workers."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import torch

from lightning_text.experiments.executors import local, process, train
from lightning_text.models.base import Model


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def describe_process():
    print("to stdout")
    os.write(2, b"to stderr\n")
    cpus = os.sched_getaffinity(0)
    return {"pid": os.getpid(), "env": dict(os.environ), "cpus": cpus, "threads": torch.get_num_threads()}


def fail(how):
    if how == "kill":
        os.kill(os.getpid(), 9)
    if how == "memory":
        torch.empty(2**60, dtype=torch.uint8)
    if how == "exit":
        os._exit(3)
    if how == "unpicklable":
        return lambda: None
    raise RuntimeError("on purpose")


def linger(folder):
    """Start a process of its own, say who both are, and never end."""
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    for pid in (os.getpid(), helper.pid):
        Path(folder, f"{pid}.pid").touch()
    time.sleep(600)


def kill_ray_worker():
    server = psutil.Process().parent()
    worker = server.parent()
    assert worker.name().startswith("ray::")
    worker.kill()
    time.sleep(600)


def command_line(argv):
    """`lt-run` as a job, so that a test can kill it. Its own jobs are plain forks, which saves a second server."""
    from lightning_text.cli.main import main

    local.start_fork_server = lambda: None
    local.start_job = lambda *args, needs_main: process.Child("fork", process._run_job, *args)
    return main([str(arg) for arg in argv])


class Scripted(Model):
    """Its accuracy is `skill`, whatever it learns."""

    def __init__(self, skill: float = 0.5, fate: str = "fine", gate: str | None = None, **kwargs):
        """Script a training.

        Args:
            skill: The share of rows that it gets right.
            fate: What happens in the second epoch.
            gate: A folder. Each epoch leaves a file there, and `fate: wait` waits for a file named open.
        """
        super().__init__(**kwargs)

    def build_layers(self):
        self.bias = torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        right = torch.from_numpy(batch.rows % 20 < round(20 * self.options.skill))
        logits = torch.nn.functional.one_hot(torch.where(right, batch.labels, 1 - batch.labels), 2) + self.bias
        return logits * torch.nan if self.options.fate == "nan" and self.current_epoch else logits

    def on_train_epoch_start(self):
        super().on_train_epoch_start()
        self._mark(f"epoch{self.current_epoch}-rank{self.global_rank}")
        fate = self.options.fate
        if self.current_epoch == 1 and self.global_rank == self.trainer.world_size - 1:
            if fate == "wait":
                wait_for(Path(self.options.gate, "open").exists)
            elif fate not in ("fine", "nan"):
                fail(fate)

    def on_test_start(self):
        self._mark("test")

    def _mark(self, event):
        if self.options.gate:
            options = self.options
            Path(options.gate, f"{options.fate}-{options.skill}-seed{self.seed}-{event}-{os.getpid()}").touch()


def train_without_forking(argv):
    """As on macOS. Gives the result, and whether this process came with the fork server's imports."""
    process.CAN_FORK = False
    return train(argv), "lightning_text.experiments.executors.preload" in sys.modules
