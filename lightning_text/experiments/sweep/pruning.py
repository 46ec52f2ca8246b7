"""The callback through which a study's pruner stops a trial."""

import logging
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import optuna
import pytorch_lightning as pl
from sqlalchemy.engine import URL

from lightning_text.errors import TrainingStopped, UserError
from lightning_text.experiments.sweep.storage import open_storage, storage_errors

log = logging.getLogger(__name__)


class Pruning(pl.Callback):
    """Reports the best validation score so far, which is what a trial is judged by, after each validation."""

    def __init__(
        self, url: URL, study: str, trial_id: int, metric: str, pruner: optuna.pruners.BasePruner, never_pruned: bool
    ) -> None:
        self.url, self.study, self.trial_id, self.metric, self.pruner = url, study, trial_id, metric, pruner
        self.never_pruned = never_pruned
        self.scores: list[float] = []
        self.should_stop = False

    def state_dict(self) -> dict[str, Any]:
        return {"scores": self.scores}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.scores = state_dict["scores"]

    def on_validation_end(self, trainer: pl.Trainer, model: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.scores.append(model.evaluation.metrics[self.metric])
            self.should_stop = trainer.strategy.broadcast(trainer.is_global_zero and self._report(model))

    def on_train_batch_start(self, *args: Any) -> None:
        # Not at the validation itself: a trial with no training left to save should count as complete.
        if self.should_stop:
            raise TrainingStopped("Pruned.")

    @cached_property
    def _trial(self) -> optuna.Trial:
        storage, sampler = open_storage(self.url), optuna.samplers.RandomSampler()
        study = optuna.load_study(study_name=self.study, storage=storage, sampler=sampler, pruner=self.pruner)
        return optuna.Trial(study, self.trial_id)

    def _report(self, model: Any) -> bool:
        best = float((np.fmin if model.task.lower_is_better(self.metric) else np.fmax).reduce(self.scores))  # Skips NaN
        try:
            with storage_errors(self.url), warnings.catch_warnings(action="ignore"):  # A resumed trial repeats a step.
                self._trial.report(best, len(self.scores))
                return self._trial.should_prune() and not self.never_pruned  # Asking is what enters it in a rung.
        except UserError as error:
            log.warning("Training goes on unpruned. %s", error)
            return False
