"""Progress on stderr: a bar in a terminal, and one line for each validation everywhere."""

from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import ProgressBar
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


def metrics_line(metrics: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in metrics.items())


class StderrProgress(ProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: Progress | None = None

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False

    def on_train_epoch_start(self, trainer: pl.Trainer, model: Any) -> None:
        self._start(f"Epoch {trainer.current_epoch + 1}", self.total_train_batches)

    def on_test_start(self, trainer: pl.Trainer, model: Any) -> None:
        self._start("Test", sum(trainer.num_test_batches))

    def on_validation_end(self, trainer: pl.Trainer, model: Any) -> None:
        if self._enabled and trainer.state.fn == "fit" and not trainer.sanity_checking:
            loss = "" if model.train_loss is None else f"loss {model.train_loss:.4f}  "
            when = f"Epoch {trainer.current_epoch + 1}" if trainer.global_step else "Before training"
            line = f"{when}  {loss}validation: {metrics_line(model.evaluation.metrics)}"
            (self._bar.console if self._bar else Console(stderr=True)).out(line, highlight=False)

    def on_train_epoch_end(self, trainer: pl.Trainer, model: Any) -> None:
        self._stop()
        if self._enabled and not trainer.enable_validation and model.by_gradient and model.train_loss is not None:
            Console(stderr=True).out(f"Epoch {trainer.current_epoch + 1}  loss {model.train_loss:.4f}", highlight=False)

    def _start(self, title: str, total: float) -> None:
        self._stop()
        console = Console(stderr=True)
        if self._enabled and console.is_terminal:
            columns = (TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
            self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
            self._bar.add_task(title, total=total)
            self._bar.start()

    def _advance(
        self, trainer: pl.Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=batch_idx + 1)

    def _stop(self, *args: Any, **kwargs: Any) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    on_train_batch_end = on_test_batch_end = _advance
    on_test_end = on_exception = _stop
