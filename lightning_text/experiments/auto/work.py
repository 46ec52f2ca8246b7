"""A candidate's job: its trainings, its bundle, and the time that one text takes."""

import re
import shutil
import signal
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.errors import TrainingStopped, UserError
from lightning_text.experiments.auto.candidates import WHOLE, Attempt, Work
from lightning_text.experiments.auto.folder import BUNDLE, VAL_PREDICTIONS
from lightning_text.experiments.auto.standings import gain, latency
from lightning_text.experiments.bundle_cost import typical_milliseconds
from lightning_text.experiments.executors.training import between_trainings
from lightning_text.experiments.runner import train_or_resume
from lightning_text.inference.export import export
from lightning_text.store.run import Result
from lightning_text.store.run_files import LAST
from lightning_text.training.result import write_predictions
from lightning_text.training.start import resolve

_TIMED_STEPS = range(12, 24)  # The first steps also compile kernels.
_WARNING_PREFIX = 40  # Warnings that begin with this many of the same letters are of one kind.


class _TooSlow(TrainingStopped):
    def __init__(self, seconds_needed: float) -> None:
        super().__init__(seconds_needed)
        self.seconds_needed = seconds_needed  # For the whole job

    def __str__(self) -> str:
        return f"Stopped, because the job would take about {self.seconds_needed:.0f} s."


class _Export(NamedTuple):
    size: int | None = None
    milliseconds: float | None = None
    error: str | None = None


class _Watch(pl.Callback):
    """Gives up early on a training that cannot end in time, and keeps the validation rows' predictions."""

    def __init__(self, folder: Path, seconds: float | None, spent: float, runs_left: float) -> None:
        self.folder, self.seconds, self.spent, self.runs_left = folder, seconds, spent, runs_left
        self.started = time.monotonic()
        self.ends: list[float] = []

    def on_train_batch_end(self, trainer: pl.Trainer, *others: Any) -> None:
        if self.seconds is None or trainer.global_step not in _TIMED_STEPS:
            return
        self.ends.append(now := time.monotonic())
        if len(self.ends) == len(_TIMED_STEPS):
            steps = trainer.estimated_stepping_batches - trainer.global_step
            needed = self.spent + (now - self.started + steps * median(np.diff(self.ends))) * self.runs_left
            if (needed := trainer.strategy.broadcast(needed)) > self.seconds:
                raise _TooSlow(needed)

    def on_validation_end(self, trainer: Any, model: Any) -> None:
        if trainer.state.fn == "validate" and trainer.is_global_zero:
            data = trainer.datamodule
            write_predictions(self.folder / VAL_PREDICTIONS, model, model.evaluation, data.corpus, "val")


def try_candidate(work: Work) -> Attempt:
    attempt, started = Attempt(work.candidate, 0), time.monotonic()
    if work.limit is not None:  # The signal ends the process even within a solver, where Python would not notice.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, max(work.limit, 0.01))
    try:
        share = _train_and_export(attempt, work, started)
    except _TooSlow as slow:
        return Attempt(work.candidate, 0, slow.seconds_needed / work.guess, too_slow=True)
    attempt.pace = (time.monotonic() - started) / share / work.guess
    return attempt


def _train_and_export(attempt: Attempt, work: Work, started: float) -> float:
    """Fill in the attempt. Returns the share of its runs that were made."""

    @cache
    def settings(part: str) -> Settings:
        return resolve(work.parts[part]).replace({"test": False})

    def train(part: str) -> Result:
        runs_left = (len(work.parts) - [*work.parts].index(part)) * work.beyond_steps
        watch = _Watch(work.folder / part, work.patience, time.monotonic() - started, runs_left)
        run = train_or_resume(settings(part), work.folder / part, [watch])
        (work.folder / part / LAST).unlink(missing_ok=True)  # It is three times the weights, and only for resuming.
        if isinstance(run, TrainingStopped):
            raise run
        return run.result

    def bundle(part: str) -> None:
        rows = work.rows if attempt.milliseconds is None else None
        made = between_trainings(settings(part).group("trainer"), _export, work.folder, part, rows)
        attempt.size = made.size
        attempt.milliseconds = None if made.error else attempt.milliseconds or made.milliseconds
        if made.error:  # It may still be the best model, or a teacher.
            attempt.warnings.append(made.error)

    scored_parts = [part for part in work.parts if part != WHOLE] or [WHOLE]
    results = list(map(train, scored_parts))
    attempt.val = {name: fmean(result["val"][name] for result in results) for name in results[0]["val"]}
    attempt.score = attempt.val[work.metric]
    if not np.isfinite(attempt.score):
        raise UserError(f"Its validation {work.metric} is {attempt.score}.")
    attempt.rows_per_s = fmean(result["predict_rows_per_s"] for result in results)
    attempt.warnings = _warnings(results)
    bundle(scored_parts[0])
    own = gain(work.metric, attempt.score)
    beaten = any(other >= own and ms <= latency(attempt) for other, ms in work.front)
    if WHOLE in scored_parts or (beaten and work.candidate.recipe.role != "baseline"):  # A baseline may still teach.
        return len(scored_parts) / len(work.parts)
    train(WHOLE)
    bundle(WHOLE)
    return 1


def fit_and_export(
    config: str, options: dict[str, Any], folder: Path, rows: list[dict[str, str]]
) -> tuple[int | None, float | None]:
    """For a model that is compared with none. Returns its bundle's size, and its milliseconds for one of `rows`."""
    settings = resolve(RunConfig([config, options]))
    train_or_resume(settings, folder / WHOLE)
    made = between_trainings(settings.group("trainer"), _export, folder, WHOLE, rows)
    if made.error:
        raise UserError(made.error)
    return made.size, made.milliseconds


def _warnings(results: list[Result]) -> list[str]:
    """One of each kind that the folds have. Their figures differ, but they begin alike."""
    if len(results) == 1:
        return results[0]["warnings"]
    kinds = defaultdict(list)
    for warning in (warning for result in results for warning in result["warnings"]):
        kinds[re.sub(r"[\d.,-]+", "", warning)[:_WARNING_PREFIX]].append(warning)
    return [f"In {len(found)} of {len(results)} folds, such as this one: {found[0]}" for found in kinds.values()]


def _export(folder: Path, part: str, rows: list[dict[str, str]] | None) -> _Export:
    """Export one of a candidate's runs, and time the bundle on `rows` if there are any."""
    shutil.rmtree(folder / BUNDLE, ignore_errors=True)
    try:
        bundle = export(folder / part, folder / BUNDLE, trust=True)
    except UserError as error:
        return _Export(error=str(error))
    return _Export(bundle.size, None if rows is None else typical_milliseconds(bundle.folder, rows))
