"""A candidate's job: its trainings, its bundle, and the time that one text takes."""

import json
import math
import shutil
import signal
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import pytorch_lightning as pl

from lightning_text.config.run_config import Layer, RunConfig
from lightning_text.config.settings import Settings
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import WHOLE, Attempt, Work
from lightning_text.experiments.auto.evidence import standard_error
from lightning_text.experiments.auto.finishing import export_and_time
from lightning_text.experiments.auto.folder import BUNDLE, VAL_PREDICTIONS
from lightning_text.experiments.executors.training import between_trainings
from lightning_text.experiments.pruned_shape import shape_for
from lightning_text.experiments.runner import train_or_resume
from lightning_text.store.files import write_json
from lightning_text.store.run import Result, Run
from lightning_text.store.run_files import LAST
from lightning_text.training.diagnosis import warnings_of_folds
from lightning_text.training.pacing import Pacer, Resize
from lightning_text.training.result import write_predictions
from lightning_text.training.start import resolve

_SIZED = "sized.json"  # So that an interrupted job goes on with the options that it chose
_STOPPED = "stopped_early.json"
_FEWEST_STEPS, _NEARLY_ALL = 40, 0.8
_OVERRUN = 1.3  # A job that turns out slower than it was timed stops training at this many times its time.


class _KeepValidation(pl.Callback):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_end(self, trainer: Any, model: Any) -> None:
        if trainer.state.fn == "validate" and trainer.is_global_zero:
            write_predictions(self.folder / VAL_PREDICTIONS, model, model.evaluation, trainer.datamodule.corpus, "val")


def try_candidate(work: Work) -> Attempt:
    if work.limit is not None:  # The signal ends the process even within a solver, where Python would not notice.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, max(work.limit, 0.01))
    return _Job(work).run()


class _Job:
    def __init__(self, work: Work) -> None:
        self.work, self.attempt, self.started = work, Attempt(work.candidate), time.monotonic()
        self.trainer = (settings := self._settings(WHOLE)).group("trainer")
        if (work.folder / _SIZED).is_file():
            self.attempt.sized = json.loads((work.folder / _SIZED).read_bytes())
        elif settings["model.class_path"].endswith(".PrunedBERT"):
            shape = between_trainings(self.trainer, shape_for, Path(settings["teacher"]), work.rows, work.max_ms)
            self._size({f"model.{name}": value for name, value in shape.items()})

    def run(self) -> Attempt:
        work, attempt = self.work, self.attempt
        results = {}
        for part in work.parts:
            if not (result := self._train(part)):
                return Attempt(work.candidate, too_slow=True)
            results[part] = result
        if work.limit is not None:  # A trained model is not thrown away for the time that its export takes.
            signal.setitimer(signal.ITIMER_REAL, 0)
        scored = [part for part in results if part != WHOLE] or [WHOLE]
        attempt.val = {name: fmean(results[part]["val"][name] for part in scored) for name in results[scored[0]]["val"]}
        attempt.warnings += warnings_of_folds([results[part]["warnings"] for part in scored])
        attempt.cut_short |= "trainer.max_steps" in attempt.sized
        if attempt.val:
            attempt.score = attempt.val[work.metric]
            if not math.isfinite(attempt.score):
                raise UserError(f"Its validation {work.metric} is {attempt.score}.")
            attempt.noise = standard_error([work.folder / part / VAL_PREDICTIONS for part in scored], work.metric)
            attempt.rows_per_s = fmean(results[part]["predict_rows_per_s"] for part in scored)
        if not work.rows:
            return attempt
        shutil.rmtree(work.folder / BUNDLE, ignore_errors=True)
        return between_trainings(self.trainer, export_and_time, attempt, work.folder, work.rows)

    def _train(self, part: str) -> Result | None:
        """None if there is no time for enough steps."""
        work, folder = self.work, self.work.folder / part
        run = train_or_resume(self._settings(part), folder, [_KeepValidation(folder), *self._pacers(part)])
        (folder / LAST).unlink(missing_ok=True)  # It is three times the weights, and only for resuming.
        if isinstance(run, Resize):
            fewest = min(_FEWEST_STEPS, run.planned)
            if run.steps < fewest and work.limit is not None:
                return None
            self._size({"trainer.max_steps": max(run.steps, fewest)})
            return self._train(part)
        if not isinstance(run, Run):
            raise run
        if (folder / _STOPPED).is_file():
            done = json.loads((folder / _STOPPED).read_bytes())
            if not run.result["val"] and done < _NEARLY_ALL:  # The folds' score would not be true of these weights.
                return None
            self.attempt.cut_short = True
            self.attempt.warnings.append(
                f"Its time ran out after {done:.0%} of its steps, and it kept its best weights."
            )
        return run.result

    def _pacers(self, part: str) -> list[Pacer]:
        work, now, seconds = self.work, time.monotonic(), self.work.candidate.seconds
        if work.alone or work.candidate.baseline or work.candidate.members:
            return []
        later = len(work.parts) - [*work.parts].index(part) - 1
        spare = self.started - now - work.after_steps
        # Every run takes as many steps as the first, and a user's own number of steps is kept.
        resizable = later == len(work.parts) - 1 and "trainer.max_steps" not in work.parts[part] | self.attempt.sized
        repeats = later if work.frozen else 0  # Its later runs find the texts encoded, and so cost only their steps.
        planned = (seconds + spare) / (1 + later - repeats) if resizable else None
        longest = min(_OVERRUN * seconds if len(work.parts) == 1 else math.inf, work.limit) if work.limit else math.inf
        return [Pacer(planned, now + (longest + spare) / (1 + later), work.folder / part / _STOPPED, repeats)]

    def _settings(self, part: str) -> Settings:
        layers: list[Layer] = [self.work.candidate.config, self.attempt.sized, self.work.parts[part]]
        settings = resolve(RunConfig(layers, trust=True))
        return settings if self.work.alone else settings.replace({"test": False})

    def _size(self, options: dict[str, Any]) -> None:
        self.attempt.sized |= {key: value for key, value in options.items() if key not in self.work.parts[WHOLE]}
        write_json(self.work.folder / _SIZED, self.attempt.sized)
