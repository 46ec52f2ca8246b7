"""Run a suite's plan. What is finished is kept, what was stopped goes on, and a failure stops nothing else."""

import logging
import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lightning_text.errors import UserError
from lightning_text.experiments.bundle_cost import BUNDLE_COST, measure_bundle
from lightning_text.experiments.editions import Edition, recipe_digests
from lightning_text.experiments.executors import Executor, Job, Outcome, train
from lightning_text.experiments.folder_lock import holding
from lightning_text.experiments.leaderboard import Leaderboard, build_leaderboard
from lightning_text.experiments.leaderboard.runs import NOTE, read_note
from lightning_text.experiments.leaderboard.wording import duration
from lightning_text.experiments.suite.datasets import run_layers
from lightning_text.experiments.suite.earlier import entries_in, remember, tuning_folder
from lightning_text.experiments.suite.plan import Entry, Plan
from lightning_text.experiments.suite.progress import Forecast
from lightning_text.experiments.sweep.folder import BEST_CONFIG
from lightning_text.experiments.sweep.plan import Plan as SweepPlan
from lightning_text.experiments.sweep.search import search
from lightning_text.files import write_json
from lightning_text.training.config import RunConfig
from lightning_text.training.run_files import CONFIG, RESULT
from lightning_text.training.stored_options import NO_EFFECT_ON_SCORES

log = logging.getLogger(__name__)
_TUNING_SEED = 9999  # Not one of the usual seeds, or the winning trial's luck would be counted again.


@dataclass(frozen=True)
class Training:
    entry: Entry
    seed: int
    fold: int | None
    root: Path
    teacher: "Training | None" = None

    @property
    def folder(self) -> Path:
        return self.root / (f"{self.entry.folder}-seed{self.seed}" + ("" if self.fold is None else f"-fold{self.fold}"))

    @property
    def log(self) -> Path:
        return self.root / "logs" / f"{self.folder.relative_to(self.root)}.log"

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT).is_file()

    @property
    def key(self) -> tuple[str, str]:
        return self.entry.dataset.key, self.entry.name

    @property
    def config(self) -> RunConfig:
        """Less the seed, the fold and the folder."""
        entry, taught = self.entry, [{"teacher": str(self.teacher.folder)}] if self.teacher else []
        if not entry.sweep:
            return RunConfig([*entry.config.layers, *taught])
        under = entry.edition.under(entry.checked.defaults, entry.checked.settings["model.class_path"])
        return RunConfig([*under, tuning_folder(entry, self.root) / BEST_CONFIG, *taught])

    @property
    def argv(self) -> list[str]:
        return self.config.arguments()

    def __str__(self) -> str:
        fold = "" if self.fold is None else f", fold {self.fold}"
        return f"{self.entry.name} on {self.entry.dataset.name}, seed {self.seed}{fold}"

    def job(self, group: str) -> Job:
        (self.folder / NOTE).unlink(missing_ok=True)  # An earlier attempt's error
        given = {key: value for layer in self.entry.layers for key, value in layer.set.items()}
        free = {key: value for key, value in given.items() if key.startswith((*NO_EFFECT_ON_SCORES, "data.dataset"))}
        if (self.folder / CONFIG).is_file():  # Its classes are those that the suite itself names.
            config = RunConfig([free], resume=self.folder, trust=True)
        else:
            own = {"seed_everything": self.seed} | ({} if self.fold is None else {"data.fold": self.fold})
            trust = str(given.get("trust")).lower() in ("true", "yes")
            origin = None if self.entry.sweep else given.get("init_from")
            config = RunConfig([*self.config.layers, free, own], self.folder, init_from=origin, trust=trust)
        env = {"WANDB_RUN_GROUP": group, "WANDB_JOB_TYPE": "benchmark"}
        return Job(str(self.folder), train, (config,), env, self.log)

    def write_note(self, seconds: float | None = None, error: str | None = None) -> None:
        entry = self.entry
        note = {"name": entry.name, "dataset": entry.dataset.name, "seed": self.seed, "argv": self.argv}
        note["recipes"] = recipe_digests(self.argv, Edition())
        write_json(
            self.folder / NOTE,
            note | {"trials": entry.sweep and entry.sweep.trials, "seconds": seconds, "error": error},
        )


def trainings(plan: Plan, root: Path) -> list[Training]:
    """A dataset at a time, and each model's first seed before any second, so that the time left is soon known.

    Students come last, as they wait for their teachers.
    """
    order = [dataset.key for dataset in plan.datasets]
    entries = {(entry.dataset.key, entry.name): entry for entry in entries_in(plan, root)}

    def made(entry: Entry, seed: int, fold: int | None) -> Training:
        """All of a student's seeds learn from its teacher's first."""
        teacher = entries.get((entry.dataset.key, entry.teacher or ""))
        return Training(entry, seed, fold, root, made(teacher, teacher.seeds[0], fold) if teacher else None)

    placed = [
        ((bool(entry.teacher), order.index(entry.dataset.key), turn, fold or 0), made(entry, seed, fold))
        for entry in entries.values()
        for turn, seed in enumerate(entry.seeds)
        for fold in entry.dataset.folds
    ]
    return [training for _, training in sorted(placed, key=lambda pair: pair[0])]


def wandb_group(root: Path) -> str:
    return os.environ.get("WANDB_RUN_GROUP") or root.name


def run_suite(plan: Plan, root: Path, executor: Executor) -> Leaderboard:
    """Make the plan's runs under `root`, and compare them. Runs there from other settings are left as they are."""
    root = root.expanduser().absolute()
    with holding(root, "suite"):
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
