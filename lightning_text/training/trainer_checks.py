"""Trainer options and callbacks that would do nothing here, or do harm, named before Lightning meets them."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning import callbacks as stock
from pytorch_lightning.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy

from lightning_text.errors import UserError

log = logging.getLogger(__name__)
_REFUSED_OPTIONS = {
    "barebones": "it turns off the checkpoints and metrics that make a run",
    "model_registry": "checkpoints stay in the run folder, and --wandb_checkpoint true uploads the best",
    "sync_batchnorm": "ranks may split a long batch differently, and would wait for each other for ever",
}
_TUNED = "a run's config must hold the value that it trained with. Use `lt-run sweep`, or Lightning's Tuner in Python"
_REFUSED_CALLBACKS: dict[type, str] = {
    stock.BackboneFinetuning: "these models have no `backbone`. See --model.freeze_embeddings and --model.embedding_lr",
    stock.BasePredictionWriter: "it writes only in Trainer.predict. Use `lt-run predict`",
    stock.BatchSizeFinder: _TUNED,
    stock.LearningRateFinder: _TUNED,
    stock.ModelPruning: "it renames the weights, so that the checkpoints could not be opened",
    stock.StochasticWeightAveraging: (
        "its average is never validated, so it cannot become the best checkpoint. "
        "Use WeightAveraging or EMAWeightAveraging"
    ),
}
_BASES = (stock.BaseFinetuning, stock.Callback, stock.Checkpoint, stock.ProgressBar)
_PRECISIONS = ("32-true", "bf16-mixed", "16-mixed", "64-true")


def check_options(options: Mapping[str, Any], callbacks: Sequence[pl.Callback]) -> None:
    for name, reason in _REFUSED_OPTIONS.items():
        if options[name]:
            raise UserError(f"--trainer.{name} does not work here: {reason}. Leave it out.")
    if options["deterministic"] and options["benchmark"]:
        raise UserError("--trainer.benchmark picks kernels by timing them, which undoes --trainer.deterministic.")
    for callback in callbacks:
        name = type(callback).__name__
        if type(callback) in _BASES:
            raise UserError(f"The callback {name} does nothing by itself. Name a subclass of it.")
        for kind, reason in _REFUSED_CALLBACKS.items():
            if isinstance(callback, kind):
                raise UserError(f"The callback {name} does not work here: {reason}.")


def check_trainer(trainer: pl.Trainer) -> None:
    strategy = trainer.strategy
    if getattr(strategy.launcher, "_start_method", None):
        raise UserError("lt-run cannot collect results from spawned or forked ranks. Use --trainer.strategy ddp.")
    if isinstance(strategy, DeepSpeedStrategy) or not isinstance(strategy, SingleDeviceStrategy | DDPStrategy):
        raise UserError(f"{type(strategy).__name__} does not keep whole weights on a rank. Use --trainer.strategy ddp.")
    if trainer.precision not in _PRECISIONS:
        raise UserError(
            f"--trainer.precision {trainer.precision} does not work here: weights are kept in at least 32 bits. "
            f"Choose from: {', '.join(_PRECISIONS)}."
        )


def warn_of_idle_options(options: Mapping[str, Any], trainer: pl.Trainer) -> None:
    """These do no harm, so a config that is shared with other programs may keep them."""
    idle = {
        "limit_predict_batches": options["limit_predict_batches"] is not None and "nothing is predicted here",
        "gradient_clip_algorithm": not options["gradient_clip_val"] and "it needs --trainer.gradient_clip_val",
        "logger": options["logger"] is True and not trainer.loggers and "name a logger, such as CSVLogger",
        "benchmark": trainer.strategy.root_device.type != "cuda" and "it applies to CUDA only",
    }
    for name, reason in idle.items():
        if reason and options[name] not in (None, False):
            log.warning("--trainer.%s has no effect: %s.", name, reason)
    if options["default_root_dir"]:
        log.warning("--trainer.default_root_dir moves only the files of your own callbacks. --run_dir moves the run.")


class Monitors(pl.Callback):
    """Callbacks and schedulers that watch a metric, of which Lightning would complain only after an epoch."""

    def on_fit_start(self, trainer: Any, model: Any) -> None:
        watchers = [callback for callback in trainer.callbacks if type(callback).__module__.startswith(pl.__name__)]
        watchers += [config.scheduler for config in trainer.lr_scheduler_configs]
        self.watched = {watcher.monitor: watcher for watcher in watchers if getattr(watcher, "monitor", None)}
        if self.watched and not trainer.enable_validation:
            self._require([])

    def on_validation_end(self, trainer: Any, model: Any) -> None:
        # Not sooner: a user's own model or callback may log metrics of its own.
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._require(list(trainer.callback_metrics))

    def _require(self, logged: list[str]) -> None:
        for name, watcher in self.watched.items():
            if name not in logged and getattr(watcher, "strict", True) and (logged or name.startswith("val_")):
                choices = f"Choose from: {', '.join(logged)}." if logged else "Validation is turned off."
                raise UserError(f"{type(watcher).__name__} monitors {name}, which is not logged. {choices}")


class ValidationInterval(pl.Callback):
    def setup(self, trainer: Any, model: Any, stage: str) -> None:
        # An interval of time leaves no such attribute.
        interval, limit = getattr(trainer, "val_check_interval", None), trainer.limit_train_batches
        by_steps = isinstance(interval, int) and trainer.check_val_every_n_epoch is not None
        if not (stage == "fit" and by_steps and model.by_gradient and limit):
            return
        batches = len(trainer.datamodule.train_dataloader())
        batches = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
        if trainer.val_check_interval > batches > 0:
            raise UserError(
                f"--trainer.val_check_interval does not fit this data: it is {interval}, and an epoch has {batches} "
                "batches. Lower it, or count steps across epochs with --trainer.check_val_every_n_epoch null."
            )
