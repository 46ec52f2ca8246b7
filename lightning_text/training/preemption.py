"""SIGTERM and SLURM's warning signal: stop at the next point from which training can go on exactly."""

import os
import signal
import threading
from contextlib import suppress
from typing import Any, NoReturn, Self

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.utilities import rank_zero_only

from lightning_text.training import slurm

_VOTE_STEPS = 50  # The most steps that ranks on GPUs take before they hear of a signal


def is_first_rank() -> bool:
    """As far as can be told before there is a Trainer."""
    return getattr(rank_zero_only, "rank", 0) == 0 and os.environ.get("NODE_RANK", "0") == "0"


class Preempted(SystemExit):
    """Exits as a shell reports a signal, with 128 plus its number."""

    together = False  # Whether every rank stopped at the same point


class Preemption(pl.Callback):
    """While training, a signal waits for `agree`. Before and after there is nothing to save, and it acts at once."""

    def __init__(self) -> None:
        self.received = 0
        self._waits = False
        self._requeue_signal = signal.SIGUSR1 if slurm.in_batch_job() else 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._listen(signal.SIGTERM)
        self._listen(self._requeue_signal)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def setup(self, trainer: Any, model: Any, stage: str) -> None:
        cluster = trainer._accelerator_connector.cluster_environment
        if isinstance(cluster, SLURMEnvironment) and self._requeue_signal:
            self._listen(cluster.requeue_signal or 0)
            self._requeue_signal = (cluster.auto_requeue and cluster.requeue_signal) or 0

    def on_train_start(self, trainer: pl.Trainer, model: Any) -> None:
        self._waits = True

    def on_train_end(self, trainer: pl.Trainer, model: Any) -> None:
        self._waits = False
        if self.received:
            self.stop()

    def agree(self, trainer: Any, save: bool, epoch_over: bool) -> tuple[bool, bool]:
        """Whether any rank has had a signal, and whether any wants to `save`."""
        if trainer.world_size == 1:
            return bool(self.received), save
        device, interval = trainer.strategy.root_device, min(trainer.log_every_n_steps or _VOTE_STEPS, _VOTE_STEPS)
        if device.type != "cpu" and not epoch_over and trainer.global_step % interval:
            return False, False  # Reading the votes waits for the GPU, as logging does: do both at the same steps.
        votes = torch.tensor([self.received, save], device=device)
        torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX)
        number, wanted = votes.tolist()
        self.received = number or self.received
        return bool(number), bool(wanted)

    def stop(self, trainer: pl.Trainer | None = None) -> NoReturn:
        """Give the `trainer` if every rank is stopping."""
        self._waits = True  # A requeue brings a SIGTERM, which must not cut the closing of files short.
        if self.received == self._requeue_signal and (trainer.is_global_zero if trainer else is_first_rank()):
            slurm.requeue()
        stopped = Preempted(128 + self.received)
        if trainer:
            trainer.strategy.barrier()
            stopped.together = True
            cluster = getattr(trainer.strategy, "cluster_environment", None)
            if isinstance(cluster, LightningEnvironment) and trainer.local_rank:
                stopped.code = 0  # Or Lightning kills the first rank, which started this one and reports for it.
        raise stopped

    def _listen(self, number: int) -> None:
        if not number or number in self._handlers or threading.current_thread() is not threading.main_thread():
            return
        # A launcher such as submitit has its own way to requeue.
        if number == signal.SIGTERM or not callable(signal.getsignal(number)):
            self._handlers[number] = signal.signal(number, self._receive) or signal.SIG_DFL

    def _receive(self, number: int, frame: Any) -> None:
        self.received = self.received or number
        if callable(theirs := self._handlers[number]):
            with suppress(SystemExit):  # Ray's handler exits, which would lose the steps since the last save.
                theirs(number, frame)
        if not self._waits:
            self.stop()
