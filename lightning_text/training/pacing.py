"""Keeping a training within its time, by its number of steps, so that a command can train the same model again."""

import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from lightning_text.errors import TrainingStopped
from lightning_text.store.files import write_json

_UNTIMED_STEPS = 3  # They also compile kernels.
_TIMED_STEPS, _TIMED_SHARE = 6, 0.04  # It is timed for at least this many steps, and this share of its time.
_TOLERANCE = 1.12  # An overrun of this much is not worth starting again for.
# A long set-up encodes or labels the texts, which are then cached. So that it is not wasted, the steps get at least
# the first share of the time, and starting again is taken to cost at most the second.
_LEAST_FOR_STEPS, _MOST_TO_RESTART = 0.3, 0.1


class Resize(TrainingStopped):
    """The training must start again with `steps` steps, so that its learning rate still falls to its end."""

    def __init__(self, steps: int, planned: int) -> None:
        super().__init__(steps, planned)
        self.steps, self.planned = steps, planned

    def __str__(self) -> str:
        return f"Stopped, because there is time for only {self.steps:,} of its {self.planned:,} steps."


class Pacer(pl.Callback):
    """Times the first steps of a run that should take `seconds`, together with the steps of `repeats` more like it.

    At `deadline` the run ends with its best weights, and the share of its steps that it took is written to `stopped`.
    """

    def __init__(self, seconds: float | None, deadline: float, stopped: Path, repeats: int = 0) -> None:
        self.seconds, self.deadline, self.stopped, self.repeats = seconds, deadline, stopped, repeats
        self.started, self.steps = time.monotonic(), 0

    def on_train_start(self, trainer: pl.Trainer, model: Any) -> None:
        self.set_up = time.monotonic() - self.started

    def on_train_batch_end(self, trainer: pl.Trainer, *others: Any) -> None:
        self.steps += 1
        steps, late = trainer.strategy.broadcast((self._steps_that_fit(trainer), time.monotonic() > self.deadline))
        if steps is not None:
            raise Resize(steps, int(trainer.estimated_stepping_batches))
        if late and (done := trainer.global_step / trainer.estimated_stepping_batches) < 1:
            trainer.should_stop = True
            if trainer.is_global_zero:
                write_json(self.stopped, done)

    def _steps_that_fit(self, trainer: pl.Trainer) -> int | None:
        """Once it is clear that they will not all fit."""
        now, timed = time.monotonic(), self.steps - _UNTIMED_STEPS
        if timed == 0:
            self.timing_began = now
        if self.seconds is None or timed < _TIMED_STEPS or now - self.timing_began < _TIMED_SHARE * self.seconds:
            return None
        each = (now - self.timing_began) / timed * trainer.accumulate_grad_batches * (1 + self.repeats)
        spare = max(self.seconds - (now - self.started), _LEAST_FOR_STEPS * self.seconds)
        restart, self.seconds = min(self.set_up, _MOST_TO_RESTART * self.seconds), None
        if (trainer.estimated_stepping_batches - trainer.global_step) * each <= _TOLERANCE * spare:
            return None
        return max(int((spare - restart) / each), 0)
