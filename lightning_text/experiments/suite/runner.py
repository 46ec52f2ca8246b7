"""Run a suite's plan. What is finished is kept, what was stopped goes on, and a failure stops nothing else."""

import logging
import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.bundle_cost import BUNDLE_COST, measure_bundle
from lightning_text.experiments.executors import Executor, Job, Outcome
from lightning_text.experiments.leaderboard import Leaderboard, build_leaderboard
from lightning_text.experiments.leaderboard.runs import read_note
from lightning_text.experiments.suite.datasets import run_layers
from lightning_text.experiments.suite.earlier import remember, tuning_folder
from lightning_text.experiments.suite.plan import Plan
from lightning_text.experiments.suite.progress import Forecast
from lightning_text.experiments.suite.trainings import Training, trainings
from lightning_text.experiments.sweep.folder import BEST_CONFIG
from lightning_text.experiments.sweep.plan import Plan as SweepPlan
from lightning_text.experiments.sweep.search import search
from lightning_text.reports.formats import duration
from lightning_text.store.lock import locked
from lightning_text.store.run_files import RESULT

log = logging.getLogger(__name__)
_TUNING_SEED = 9999  # Not one of the usual seeds, or the winning trial's luck would be counted again.


def wandb_group(root: Path) -> str:
    return os.environ.get("WANDB_RUN_GROUP") or root.name


def run_suite(plan: Plan, root: Path, executor: Executor) -> Leaderboard:
    """Make the plan's runs under `root`, and compare them. Runs there from other settings are left as they are."""
    root = root.expanduser().absolute()
    with locked(root, "suite"):
        everything = trainings(plan, root)
        remember(dict.fromkeys(training.entry for training in everything), root)
        waiting = [training for training in everything if not training.finished]
        log.info("%d runs in %s; %d are finished already.", len(everything), root, len(everything) - len(waiting))
        try:
            _train(_tune(waiting, root, executor), everything, root, executor)
            if plan.suite.bundles:
                _measure_bundles(everything, executor)
        except KeyboardInterrupt:
            log.warning("Stopped. The same command continues the suite.")
            raise
    folders = [training.folder for training in everything]
    leaderboard = build_leaderboard(folders, plan.suite.metric, plan.suite.title)
    leaderboard.notes += plan.notes
    return leaderboard


def _tune(waiting: list[Training], root: Path, executor: Executor) -> list[Training]:
    """Spend each entry's budget on validation. Returns the trainings whose entry came through."""
    entries = dict.fromkeys(training.entry for training in waiting)
    untuned = [entry for entry in entries if entry.sweep and not (tuning_folder(entry, root) / BEST_CONFIG).is_file()]
    for number, entry in enumerate(untuned, 1):
        assert entry.sweep
        log.info("Tuning %s on %s (%d of %d).", entry.name, entry.dataset.name, number, len(untuned))
        overrides = RunConfig([*run_layers(entry.layers[1:]), {"seed_everything": _TUNING_SEED}])
        try:
            search(SweepPlan(entry.sweep, overrides, False, entry.edition), tuning_folder(entry, root), executor)
        except UserError as error:
            log.warning("Tuning %s on %s failed: %s", entry.name, entry.dataset.name, error)
            for training in waiting:
                if training.entry is entry:
                    training.write_note(error=f"Tuning: {error}")
            waiting = [training for training in waiting if training.entry is not entry]
    return waiting


def _train(waiting: list[Training], everything: list[Training], root: Path, executor: Executor) -> None:
    forecast = Forecast(executor.workers)
    for training in everything:
        if training.finished and not (note := read_note(training.folder)):
            training.write_note()  # The suite was killed just as this run ended.
        elif training.finished and note.get("seconds"):
            forecast.add(*training.key, note["seconds"])
    left = {str(training.folder): training for training in waiting}
    with closing(_outcomes(waiting, wandb_group(root), executor)) as outcomes:
        for outcome in outcomes:
            training = left.pop(outcome.job.name)
            error = None if training.finished else outcome.error or f"The job left no {RESULT} on this machine."
            training.write_note(outcome.seconds, error)
            if not error:
                forecast.add(*training.key, outcome.seconds)
            ending = f"failed: {error} Its log is {training.log}." if error else _score(outcome)
            time_left = forecast.phrase([training.key for training in left.values()])
            log.info("[%d/%d] %s: %s%s", len(everything) - len(left), len(everything), training, ending, time_left)


def _outcomes(waiting: list[Training], group: str, executor: Executor) -> Generator[Outcome, None, None]:
    yield from executor.run(training.job(group) for training in waiting if not training.teacher)
    students = []
    for training in waiting:
        if training.teacher and training.teacher.finished:
            students.append(training)
        elif training.teacher:  # It may have left a half-trained checkpoint.
            yield Outcome(training.job(group), None, f"Its teacher, {training.teacher}, did not finish.", 0)
    yield from executor.run(training.job(group) for training in students)


def _measure_bundles(everything: list[Training], executor: Executor) -> None:
    """For one run of each row, since a bundle's cost does not depend on the seed."""
    firsts = {training.entry: training for training in reversed(everything) if training.finished}.values()
    waiting = {str(training): training for training in firsts if not (training.folder / BUNDLE_COST).is_file()}
    if waiting:
        log.info("Exporting and timing a bundle for each of %d rows.", len(waiting))
    jobs = (Job(name, measure_bundle, (training.folder,), log=training.log) for name, training in waiting.items())
    with closing(executor.run(jobs)) as outcomes:
        for outcome in outcomes:
            if outcome.error:
                log.warning("The bundle of %s could not be timed: %s", outcome.job.name, outcome.error)


def _score(outcome: Outcome) -> str:
    result = outcome.value
    score = f"validation {result['monitor']} {result['val'][result['monitor']]:.3f}" if result else "finished"
    return f"{score}, in {duration(outcome.seconds)}."
