"""The one way to train: pick the best checkpoint on validation, score test once, and write the record."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, overload

import pytorch_lightning as pl
import yaml
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from lightning_text.data.corpus import Corpus
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.files import CHECKPOINT_KEY, write_json
from lightning_text.models.base import Model
from lightning_text.tasks.base import Evaluation
from lightning_text.training.checkpoints import read_checkpoint, write_checkpoint
from lightning_text.training.command import Command, trainer_error
from lightning_text.training.config import RunConfig
from lightning_text.training.messages import describe_data, describe_result
from lightning_text.training.result import build_result, write_predictions
from lightning_text.training.resume import resumed
from lightning_text.training.run import Run
from lightning_text.training.run_files import BEST, PREDICTIONS, RESULT
from lightning_text.training.run_folder import RunFolder, require_unused
from lightning_text.training.tracking import Tracker
from lightning_text.training.tracking_report import log_checkpoint, log_confusion, log_errors, log_summary
from lightning_text.training.trainer_checks import ValidationInterval
from lightning_text.training.transfer import Origin

log = logging.getLogger(__name__)


@overload
def fit(argv: RunConfig, callbacks: Sequence[pl.Callback] = ()) -> Run: ...
@overload
def fit(argv: Sequence[str], callbacks: Sequence[pl.Callback] = ()) -> dict[str, Any]: ...
def fit(argv: RunConfig | Sequence[str], callbacks: Sequence[pl.Callback] = ()) -> Run | dict[str, Any]:
    """Train a `RunConfig`, and give its `Run`.

    Given the arguments of `lt-run fit` instead, it exits on Ctrl-C as that does, and gives `Run.summary()`.
    """
    if isinstance(argv, RunConfig):
        return _start(argv, callbacks)
    try:
        return _start(RunConfig.typed(argv), callbacks).summary()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _start(config: RunConfig, callbacks: Sequence[pl.Callback]) -> Run:
    folder, checkpoint, origin = None, None, None
    if config.resume:
        command, folder, checkpoint = resumed(config)
    else:
        origin = Origin(os.fspath(config.init_from), config.trust) if config.init_from else None
        command = Command("fit", config.arguments([origin.recipe_for(config)] if origin else []))
        if command.config.ckpt_path:
            raise UserError("Give --ckpt_path on the command line, not in a config file.")
        folder = Path(command.config.run_dir).expanduser() if command.config.run_dir else None
        if folder and getattr(rank_zero_only, "rank", 0) == 0:
            require_unused(folder)
    with redirect_stdout(sys.stderr):
        return _fit(command, folder, checkpoint, origin, callbacks)


def _fit(
    command: Command,
    folder: Path | None,
    checkpoint: Path | None,
    origin: Origin | None,
    callbacks: Sequence[pl.Callback],
) -> Run:
    options = command.config
    if options.patience is not None and options.patience < 1:
        raise UserError("--patience must be at least 1, or null to turn early stopping off.")
    if options.trainer.enable_checkpointing is False:
        raise UserError("--trainer.enable_checkpointing must stay on: `fit` scores and keeps the best checkpoint.")
    command.choose_precision()
    model, data = command.build()
    if options.test and "test" not in data.corpus.splits:
        raise UserError(f"{data.corpus.name} has no test split. Add --test false, or set --data.test_fraction.")
    if options.init_from:
        origin = origin or Origin(options.init_from, options.trust)
        origin.lend_vocabulary(model, data)
    describe_data(data)
    if checkpoint:
        _restore(model, data, checkpoint, options.trainer.max_epochs)
    model.build(data)
    if origin and not checkpoint:
        origin.lend_weights(model)
    command.use_own_optimizer()

    config = command.plain()
    run = RunFolder(folder, yaml.safe_dump(config, sort_keys=False), options.monitor, options.patience)
    tracker = Tracker(options.wandb_project) if options.wandb and options.trainer.logger is not False else None
    announce = _Announce(run, tracker, config)
    trainer = command.new_trainer([run, announce, ValidationInterval(), *callbacks], [tracker] if tracker else [])
    failed = True
    try:
        trainer.fit(model, data, ckpt_path=checkpoint)
        _finish_best(trainer, model, run)
        scored, rows_per_s = _score(trainer, model, data, options.test)
        result = build_result(trainer, model, data, run, scored, rows_per_s)
        if origin:
            result["pretrained"] = [
                *result["pretrained"],
                f"{origin.model.name} trained on {origin.model.schema.dataset}",
            ]
        if trainer.is_global_zero:
            _record(run.folder, model, scored, result)
        if tracker:
            _mirror(tracker, options, run.folder, model, data.corpus, result)
        failed = False
    except MisconfigurationException as error:
        raise trainer_error(error) from error
    except (KeyboardInterrupt, SystemExit):
        if trainer.is_global_zero and hasattr(run, "folder"):
            log.warning("Stopped. Continue with: lt-run fit --ckpt_path %s", run.folder)
        # Lightning exits on Ctrl-C, which would end a notebook, and exits with 0 on SIGTERM, which looks like success.
        raise (SystemExit(143) if trainer.received_sigterm else KeyboardInterrupt()) from None
    except Exception as error:
        from optuna import TrialPruned

        failed = not isinstance(error, TrialPruned)  # A sweep stopped this run on purpose.
        raise
    finally:
        if tracker:
            tracker.finish(failed)
    describe_result(data, scored)
    return Run(run.folder, result)


def _restore(model: Model, data: TextDataModule, checkpoint: Path, max_epochs: int | None) -> None:
    """Build the saved layers around the live schema, which has the rows that last.ckpt leaves out."""
    saved = read_checkpoint(checkpoint)
    if max_epochs is not None and 0 <= max_epochs <= saved["epoch"]:
        raise UserError(f"--trainer.max_epochs {max_epochs} is below the {saved['epoch'] + 1} epochs already trained.")
    model.restore(saved[CHECKPOINT_KEY])
    if not model.schema.matches(data.schema):
        raise UserError(
            f"{data.corpus.name} or its vectors have changed since {checkpoint.parent} was trained. "
            "Restore them, or start a new run."
        )
    model.schema.extra_vectors = data.schema.extra_vectors


class _Announce(pl.Callback):
    """Opens the W&B run once the run folder exists."""

    def __init__(self, run: RunFolder, tracker: Tracker | None, config: dict[str, Any]) -> None:
        self.run, self.tracker, self.config = run, tracker, config

    def on_train_start(self, trainer: pl.Trainer, model: Any) -> None:
        if not trainer.is_global_zero:
            return
        log.info("Training in %s", self.run.folder)
        if self.tracker:
            self.tracker.start(self.run.folder, self.config, [model.name or type(model).__name__, model.schema.dataset])


def _finish_best(trainer: pl.Trainer, model: Model, run: RunFolder) -> None:
    """Put the best weights back in the model, and make best.ckpt enough to predict from."""
    if not run.best:  # No validation ran, so the last weights are all there is.
        run.save_best(trainer)
    best = read_checkpoint(run.folder / BEST) if trainer.is_global_zero else {}
    model.load_state_dict(trainer.strategy.broadcast(best.get("state_dict", {})))
    if trainer.is_global_zero and model.schema.extra_vectors is not None:
        best[CHECKPOINT_KEY]["schema"]["extra_vectors"] = model.schema.extra_vectors
        write_checkpoint(best, run.folder / BEST)


def _score(trainer: pl.Trainer, model: Model, data: TextDataModule, test: bool) -> tuple[dict[str, Evaluation], float]:
    """The scored splits, and the rows a second of the last."""
    trainer.loggers = [logger for logger in trainer.loggers if not isinstance(logger, Tracker)]  # Not on the curves
    if not trainer.enable_validation:
        trainer.limit_val_batches = 1.0
    scored: dict[str, Evaluation] = {}
    rows_per_s = 0.0
    for split, evaluate in [("val", trainer.validate), ("test", trainer.test)][: 1 + test]:
        model.evaluation, started = None, time.perf_counter()
        evaluate(model, datamodule=data, verbose=False)
        if model.evaluation is not None:
            scored[split] = model.evaluation
            rows_per_s = len(model.evaluation.rows) / (time.perf_counter() - started)
    return scored, rows_per_s


def _record(folder: Path, model: Model, scored: dict[str, Evaluation], result: dict[str, Any]) -> None:
    if "test" in scored:
        write_predictions(folder / PREDICTIONS, model, scored["test"])
    else:
        (folder / PREDICTIONS).unlink(missing_ok=True)  # They would be an earlier checkpoint's.
    write_json(folder / RESULT, result)  # Last: its presence says that the run is finished.


def _mirror(tracker: Tracker, options: Any, folder: Path, model: Model, corpus: Corpus, result: dict[str, Any]) -> None:
    split, evaluation = "test" if result["test"] else "val", model.evaluation
    tracker.send(lambda run: log_summary(run, result))
    if matrix := result["report"][split].get("confusion"):
        tracker.send(lambda run: log_confusion(run, split, corpus.labels, matrix))
    if evaluation is not None and corpus.labels:
        texts = corpus.splits[split] if options.wandb_text or not corpus.private else None
        tracker.send(lambda run: log_errors(run, model, evaluation, texts))
    if options.wandb_checkpoint:
        tracker.send(lambda run: log_checkpoint(run, folder / BEST))


class _Callable(ModuleType):
    """`training.fit` was released as this module, so the module itself stands in for its function."""

    __call__ = staticmethod(fit)


sys.modules[__name__].__class__ = _Callable
