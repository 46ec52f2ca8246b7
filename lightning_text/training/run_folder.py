"""The run folder while training goes on: its config, curves, best and last checkpoints, and early stopping."""

import csv
import io
import time
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import regex
from pytorch_lightning.callbacks import Checkpoint

from lightning_text.errors import UserError
from lightning_text.files import write_text
from lightning_text.models.base import Model
from lightning_text.tasks.base import LOWER_IS_BETTER
from lightning_text.training.run_files import BEST, CONFIG, LAST, METRICS, RESULT


def require_unused(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(not path.name.endswith(".partial") for path in folder.iterdir())
    ):
        raise UserError(
            f"{folder} already exists, and a run folder is never overwritten. "
            f"Choose another --run_dir, or continue that run with: lt-run fit --ckpt_path {folder}"
        )


def new_folder(model: str, dataset: str) -> Path:
    stem = regex.sub(r"[^\w.-]+", "_", f"{model}-{dataset}-{datetime.now():%Y%m%d-%H%M%S}")
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"Cannot create {folder}: {error.strerror}. Choose a place with --run_dir.") from error
    return folder


class RunFolder(Checkpoint):
    """Keeps the best checkpoint on validation, and after every epoch one to resume from."""

    def __init__(self, folder: Path | None, config: str, monitor: str | None, patience: int | None) -> None:
        self.requested, self.config, self.patience = folder, config, patience
        self.metric = monitor or ""
        self.history: list[dict[str, Any]] = []  # One row per validation
        self.best: dict[str, Any] = {}  # The best of those rows
        self.waited = 0  # Validations since then
        self.train_seconds, self.train_rows = 0.0, 0
        self._clock: float | None = None

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("history", "best", "waited", "train_seconds", "train_rows")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_fit_start(self, trainer: pl.Trainer, model: Any) -> None:
        assert isinstance(model, Model)
        names = model.task.metric_names
        self.metric = self.metric.removeprefix("val_") or names[0]
        if self.metric not in names:
            raise UserError(f"--monitor {self.metric} is not a metric of this task. Choose from: {', '.join(names)}.")
        folder = self.requested
        if trainer.is_global_zero:
            folder = folder or new_folder(model.name or type(model).__name__, model.schema.dataset)
            for leftover in folder.glob(".*.partial"):  # From a killed run
                leftover.unlink()
            if not (folder / CONFIG).exists():
                write_text(folder / CONFIG, self.config)
        self.folder = Path(trainer.strategy.broadcast(str(folder)))
        model.save_extra_vectors = False  # They never change: the finished best.ckpt gets them once.
        trainer.should_stop = self._out_of_patience() or (bool(self.history) and not model.by_gradient)

    def on_train_start(self, trainer: pl.Trainer, model: Any) -> None:
        if trainer.is_global_zero:  # Only now is it sure that a resumed run goes on, with any new options.
            write_text(self.folder / CONFIG, self.config)
            (self.folder / RESULT).unlink(missing_ok=True)

    def on_train_epoch_start(self, trainer: pl.Trainer, model: Any) -> None:
        self._clock = time.perf_counter()

    def on_train_batch_end(self, trainer: pl.Trainer, model: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.train_rows += len(batch) * trainer.world_size
        now = time.perf_counter()
        self.train_seconds += now - (self._clock or now)
        self._clock = now

    def on_validation_end(self, trainer: pl.Trainer, model: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        row = {
            "epoch": trainer.current_epoch + 1,
            "step": trainer.global_step,
            "train_seconds": round(self.train_seconds, 3),
            "train_loss": model.train_loss,
        } | {f"val_{name}": value for name, value in model.evaluation.metrics.items()}
        self.history.append(row)
        key, sign = f"val_{self.metric}", -1 if self.metric in LOWER_IS_BETTER else 1
        self.waited += 1
        if not self.best or sign * row[key] > sign * self.best[key]:
            self.best, self.waited = row, 0
            self.save_best(trainer)
        trainer.should_stop |= self._out_of_patience()
        if trainer.is_global_zero:
            self._write_history()
        self._clock = time.perf_counter()

    def on_train_epoch_end(self, trainer: pl.Trainer, model: Any) -> None:
        # After best.ckpt: a kill between the two repeats an epoch, which rewrites the same best.ckpt.
        trainer.save_checkpoint(self.folder / LAST, weights_only=False)

    def save_best(self, trainer: pl.Trainer) -> None:
        trainer.save_checkpoint(self.folder / BEST, weights_only=True)

    def _out_of_patience(self) -> bool:
        return self.patience is not None and self.waited >= self.patience

    def _write_history(self) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, list(self.history[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.history)
        write_text(self.folder / METRICS, table.getvalue())
