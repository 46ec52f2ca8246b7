"""The job runner that sweeps, suites and `auto` share. They decide what to train, and this trains or resumes it.

It imports torch only inside a job, so that a command can hand out jobs while the fork server is still loading.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

import yaml

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.errors import TrainingStopped
from lightning_text.experiments.executors import Executor, Job, Outcome
from lightning_text.experiments.executors.training import on_every_device
from lightning_text.store.files import write_text
from lightning_text.store.run import Run, is_finished
from lightning_text.store.run_files import CONFIG, LAST

if TYPE_CHECKING:
    from pytorch_lightning import Callback

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    """Runs the jobs of one experiment. Each logs to a file in the experiment's folder, and joins its W&B group."""

    executor: Executor
    folder: Path
    name: str

    @property
    def wandb_group(self) -> str:
        return os.environ.get("WANDB_RUN_GROUP") or self.name

    def log_file(self, job_name: str) -> Path:
        return self.folder / "logs" / f"{job_name}.log"

    def job(self, name: str, job_type: str, function: Callable[..., Any], *args: Any) -> Job:
        """A call such as `train_or_resume(settings, folder)`. Jobs that run together need different names."""
        env = {"WANDB_RUN_GROUP": self.wandb_group, "WANDB_JOB_TYPE": job_type}
        return Job(name, function, args, env, self.log_file(name))

    def run(self, jobs: Iterable[tuple[T, Job] | None], record: Callable[[T, Outcome], None]) -> None:
        """Run jobs, each paired with what it is for, and call `record` with that and the outcome as each ends.

        A job is taken only when a worker is free and earlier outcomes are recorded, so a generator can choose it by
        those. None leaves the worker idle until another job ends. A job's failure stops no other job.
        """
        purposes: dict[str, T] = {}

        def started() -> Iterator[Job | None]:
            for pair in jobs:
                if pair is not None:
                    purposes[pair[1].name] = pair[0]
                yield pair[1] if pair else None

        with closing(self.executor.run(started())) as outcomes:
            for outcome in outcomes:
                record(purposes.pop(outcome.job.name), outcome)

    def run_all(self, jobs: dict[T, Job]) -> dict[T, Outcome]:
        """The outcomes of jobs that are all known in advance, in the same order."""
        outcomes: dict[T, Outcome] = {}
        self.run(jobs.items(), outcomes.__setitem__)
        return {key: outcomes[key] for key in jobs}


def by_name(function: str) -> Callable[..., Any]:
    """`module:name`, as a function that is imported only in the job that calls it."""
    return partial(_call, function)


def _call(function: str, *args: Any) -> Any:
    return resolve_name(function)(*args)


def train_or_resume(settings: Settings, folder: Path, callbacks: Sequence["Callback"] = ()) -> Run | TrainingStopped:
    """Train these settings in a folder that belongs to them, keeping whatever an earlier attempt achieved there.

    If a callback stops the training on purpose, its exception is returned, since that is not a failure.
    """
    if is_finished(folder):
        run = Run.at(folder)
        if run.result["test"] or not settings["test"]:
            return run
    if (folder / LAST).is_file():
        # Once the folder holds the caller's own settings, the classes that they name can be trusted.
        write_text(folder / CONFIG, yaml.safe_dump(settings.nested(), sort_keys=False))
        config = RunConfig(resume=folder, trust=True)
    else:
        shutil.rmtree(folder, ignore_errors=True)
        config = RunConfig([settings], run_dir=folder, trust=settings["trust"])
    return on_every_device(settings.group("trainer"), _fit, config, callbacks)


def _fit(config: RunConfig, callbacks: Sequence["Callback"]) -> Run | TrainingStopped:
    from lightning_text.training.fitting import fit

    try:
        return fit(config, callbacks)
    except TrainingStopped as stop:
        log.info("%s", stop)
        return stop
