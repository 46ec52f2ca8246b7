"""Run a sweep: its trials, then the best config on fresh seeds, then the report."""

import logging
import math
import textwrap
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import yaml
from optuna.trial import TrialState
from sqlalchemy.engine import URL

from lightning_text.config.settings import Settings
from lightning_text.errors import UserError
from lightning_text.experiments.executors import Executor, Job, Outcome
from lightning_text.experiments.runner import Runner, train_or_resume
from lightning_text.experiments.sweep.folder import (
    BEST_CONFIG,
    DATABASE,
    REPORT,
    SUMMARY,
    SweepFolder,
    default_folder,
    find_study,
)
from lightning_text.experiments.sweep.ledger import Ledger
from lightning_text.experiments.sweep.plan import Plan
from lightning_text.experiments.sweep.pruning import Pruning
from lightning_text.experiments.sweep.report import write_report
from lightning_text.experiments.sweep.storage import open_locks, public, sqlite_url, storage_errors, storage_url
from lightning_text.experiments.sweep.summary import settings_line, summarise
from lightning_text.store.files import write_json, write_text
from lightning_text.store.run import Run

log = logging.getLogger(__name__)
_POLL_SECONDS = 1


def search(
    plan: Plan, run_dir: str | Path | None, executor: Executor, storage: str | None = None, study: str | None = None
) -> dict[str, Any]:
    """Run or continue the sweep. Returns the contents of summary.json."""
    shared = storage_url(storage) if storage else None
    plan.identify()
    name, plan = find_study(plan, run_dir, shared, study)
    plan.check()
    folder = SweepFolder(Path(run_dir or default_folder(name)))
    folder.require_storage(storage)
    url = shared or sqlite_url(folder.path / DATABASE)
    if executor.remote and url.get_backend_name() == "sqlite":
        log.warning("SQLite is not safe across machines. If the cluster has several, give --storage postgresql://...")
    with storage_errors(url), closing(open_locks(url)) as locks:
        ledger = Ledger(url, name, plan, locks)
        try:
            folder.bind(ledger.name, ledger.id, public(url) if shared else None)
            log.info("Sweep %s: %d trials, by %s, in %s", ledger.name, plan.trials, plan.metric, folder.path)
            sweep = _Sweep(plan, ledger, folder, url, executor)
            sweep.run_trials()
            with locks.holding(f"{ledger.name} in {folder.path}"):  # Commands may share the folder too.
                return sweep.finish()
        except BaseException:
            if ledger.claimed:
                log.warning("Stopped. The same command continues the sweep.")
                with suppress(Exception):  # If the storage is what failed, the next command does this.
                    ledger.requeue_unfinished()
            raise
        finally:
            ledger.storage.engine.dispose()


class _Sweep:
    def __init__(self, plan: Plan, ledger: Ledger, folder: SweepFolder, url: URL, executor: Executor) -> None:
        self.plan, self.ledger, self.folder, self.url = plan, ledger, folder, url
        self.runner = Runner(executor, folder.path, ledger.name)
        self.deadline = time.monotonic() + 60 * (plan.spec.minutes or math.inf)

    def run_trials(self) -> None:
        """Until the budget is spent, and no other command has a trial that it might still drop."""
        told = False
        while True:
            self.runner.run(self._trial_jobs(), self._record)
            if time.monotonic() > self.deadline or not self.ledger.trials(TrialState.RUNNING, TrialState.WAITING):
                return
            if not told:
                log.info("Waiting for trials that are running elsewhere.")
            told = True
            time.sleep(_POLL_SECONDS)

    def _trial_jobs(self) -> Iterator[tuple[int, Job]]:
        plan = self.plan
        while time.monotonic() < self.deadline and (claim := self.ledger.claim()):
            try:
                settings = plan.settings(claim.values).replace({"test": False})
            except UserError as error:
                self._finish_trial(claim.number, TrialState.FAIL, None, {"reason": str(error)})
                continue
            is_default = claim.number < len(plan.defaults)  # The other trials are compared with it, so it must finish.
            pruning = Pruning(self.url, self.ledger.name, claim.trial_id, plan.metric, plan.pruner, is_default)
            run = self.folder.trial(claim.number)
            yield claim.number, self.runner.job(run.name, "trial", train_or_resume, settings, run, [pruning])

    def _record(self, number: int, outcome: Outcome) -> None:
        result = outcome.value.result if isinstance(outcome.value, Run) else None
        notes: dict[str, Any] = {"seconds": outcome.seconds}
        value = result["val"][self.plan.metric] if result else None
        if outcome.error or (value is not None and not math.isfinite(value)):
            reason = outcome.error or f"The validation {self.plan.metric} is {value}."
            self._finish_trial(number, TrialState.FAIL, None, notes | {"reason": reason})
        else:
            self._finish_trial(number, TrialState.COMPLETE if result else TrialState.PRUNED, value, notes)

    def _finish_trial(self, number: int, state: TrialState, value: float | None, notes: dict[str, Any]) -> None:
        self.ledger.finish_trial(number, state, value, notes)
        trials = self.ledger.trials()
        trial, done = trials[number], sum(trial.state.is_finished() for trial in trials)
        if state == TrialState.FAIL:
            ending = f"failed: {textwrap.shorten(notes['reason'], 300)}"
        else:
            ending = f"{self.plan.metric} {trial.value:.4f}"
            ending += f", pruned after {trial.last_step} validations" if state == TrialState.PRUNED else ""
        settings = "the defaults:" if number < len(self.plan.defaults) else ""
        settings = f"{settings} {settings_line(trial.user_attrs['values'])}".strip()
        log.info("[%d/%d] Trial %d: %s (%s)", done, self.plan.trials, number, ending, settings)
        self._drop_checkpoints()

    def _drop_checkpoints(self) -> None:
        finished = {trial.number for trial in self.ledger.trials() if trial.state.is_finished()}
        self.folder.drop_checkpoints(
            finished - {trial.number for trial in self.ledger.ranking()[: self.plan.spec.keep]}
        )

    def finish(self) -> dict[str, Any]:
        self._drop_checkpoints()
        if not (ranking := self.ledger.ranking()):
            reasons = [trial.user_attrs.get("reason") for trial in self.ledger.trials(TrialState.FAIL)]
            first = f" The first failure: {reasons[0]}" if reasons else ""
            raise UserError(f"No trial has completed; their logs are in {self.folder.path / 'logs'}.{first}")
        best, path = ranking[0], self.folder.path
        settings = self.plan.settings(best.user_attrs["values"])
        config = {key: value for key, value in settings.nested().items() if key != "test"}
        heading = (
            f"# Trial {best.number} of the sweep {self.ledger.name}: validation {self.plan.metric} {best.value:.4f}"
        )
        write_text(path / BEST_CONFIG, f"{heading}\n{yaml.safe_dump(config, sort_keys=False)}")

        retrained = self._retrain(best.number, settings)
        summary = summarise(self.plan, self.ledger, retrained) | {"run_dir": str(path), "config": config}
        write_json(path / SUMMARY, summary)
        write_report(path / REPORT, summary, self.plan.parameters, self.ledger.study)
        return summary

    def _retrain(self, number: int, settings: Settings) -> dict[int, Outcome]:
        """Train the best trial's settings on fresh seeds."""
        jobs, first = {}, int(settings["seed_everything"]) + 1
        for seed in range(first, first + self.plan.seeds):
            run, seeded = self.folder.retrained(number, seed), settings.replace({"seed_everything": seed})
            jobs[seed] = self.runner.job(run.name, "retrain", train_or_resume, seeded, run)
        if jobs:
            log.info("Retraining trial %d on fresh seeds: %s.", number, ", ".join(map(str, jobs)))
        return self.runner.run_all(jobs)
