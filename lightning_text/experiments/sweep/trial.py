"""What runs in a worker: one training, which a pruner may stop."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
import pytorch_lightning as pl
import yaml
from sqlalchemy.engine import URL

from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.executors.training import on_every_device
from lightning_text.experiments.sweep.storage import open_storage, storage_errors
from lightning_text.store.files import write_text
from lightning_text.store.run import Run, is_finished
from lightning_text.store.run_files import CONFIG, LAST
from lightning_text.tasks.metric_names import LOWER_IS_BETTER
from lightning_text.training.fitting import fit

log = logging.getLogger(__name__)


class Pruning(pl.Callback):
    """Reports the best validation score so far, which is what a trial is judged by, after each validation."""

    def __init__(
        self, url: URL, study: str, trial_id: int, metric: str, pruner: optuna.pruners.BasePruner, spared: bool
    ) -> None:
        self.url, self.study, self.trial_id, self.metric, self.pruner = url, study, trial_id, metric, pruner
        self.spared = spared
        self.scores: list[float] = []
        self.doomed = False

    def state_dict(self) -> dict[str, Any]:
        return {"scores": self.scores}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.scores = state_dict["scores"]

    def on_validation_end(self, trainer: pl.Trainer, model: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.scores.append(model.evaluation.metrics[self.metric])
            self.doomed = trainer.strategy.broadcast(trainer.is_global_zero and self._report())

    def on_train_batch_start(self, *args: Any) -> None:
        # Not at the validation itself: a trial with no training left to save should count as complete.
        if self.doomed:
            raise optuna.TrialPruned

    @cached_property
    def _trial(self) -> optuna.Trial:
        storage, sampler = open_storage(self.url), optuna.samplers.RandomSampler()
        study = optuna.load_study(study_name=self.study, storage=storage, sampler=sampler, pruner=self.pruner)
        return optuna.Trial(study, self.trial_id)

    def _report(self) -> bool:
        best = (min if self.metric in LOWER_IS_BETTER else max)(self.scores)
        try:
            with storage_errors(self.url), warnings.catch_warnings(action="ignore"):  # A resumed trial repeats a step.
                self._trial.report(best, len(self.scores))
                return self._trial.should_prune() and not self.spared  # Asking is what enters it in a rung.
        except UserError as error:
            log.warning("Training goes on unpruned. %s", error)
            return False


def run_training(config: dict[str, Any], folder: Path, callbacks: Sequence[pl.Callback] = ()) -> dict[str, Any] | None:
    """Train `config` in `folder`, going on from whatever an interrupted attempt left there. None if it is pruned."""
    if is_finished(folder):
        run = Run.at(folder)
        if run.result["test"] or not config["test"]:
            return run.summary()
    if not (folder / LAST).is_file():
        shutil.rmtree(folder, ignore_errors=True)
        return on_every_device(config["trainer"], _fit, RunConfig([config], run_dir=folder), callbacks)
    # Once the folder holds the sweep's own config, the classes that it names can be trusted.
    write_text(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
    return on_every_device(config["trainer"], _fit, RunConfig(resume=folder, trust=True), callbacks)


def _fit(config: RunConfig, callbacks: Sequence[pl.Callback]) -> dict[str, Any] | None:
    try:
        return fit(config, callbacks).summary()
    except optuna.TrialPruned:
        log.info("Pruned.")
        return None
