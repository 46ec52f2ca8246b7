"""`lightning_text.auto`: some data and a time in, the models that are worth using out."""

import logging
import time as clock
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import regex

from lightning_text.config.run_config import StrPath
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import Setting
from lightning_text.experiments.auto.folder import BUNDLE, REPORT, AutoFolder, begun_with_version
from lightning_text.experiments.auto.request import Request, flat_options, seconds_in
from lightning_text.experiments.auto.search import Search
from lightning_text.experiments.auto.survey import Survey, survey
from lightning_text.experiments.executors import Executor, Job, open_executor
from lightning_text.experiments.executors.placement import usual_workers
from lightning_text.experiments.executors.process import start_fork_server
from lightning_text.store.files import digest
from lightning_text.store.lock import locked
from lightning_text.store.migrations import NO_EFFECT_ON_SCORES, VERSION
from lightning_text.store.run import Run
from lightning_text.store.run_files import RUNS
from lightning_text.text.tokenizer import NEWEST_VERSION

log = logging.getLogger(__name__)
_PRELOADED = (f"{__package__}.work", "transformers.models.bert.modeling_bert", "transformers.models.auto.modeling_auto")
_FREE_TO_CHANGE = (*NO_EFFECT_ON_SCORES, "data.dataset", "test", "trainer.accelerator", "trainer.devices")


@dataclass(frozen=True)
class Found:
    """What `auto` leaves in its folder."""

    folder: Path
    best: Run  # The most accurate on validation
    fast: Run  # The most accurate within `max_ms`, or the quickest if none is within it
    summary: dict[str, Any]  # The figures of the report

    @property
    def bundle(self) -> Path:
        """The export of `fast`."""
        return self.folder / BUNDLE

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def auto(
    data: Any = None,
    *,
    time: str | float | timedelta = "10m",
    max_ms: float = 1.0,
    unlabelled: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    run_dir: StrPath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    gpus_per_job: float | None = None,
) -> Found:
    """Find, calibrate and export the best models that the time allows, as `lt-run auto` does.

    Args:
        data: A DataFrame, a `datasets.Dataset`, a dict of those by split, or anything that `--data.dataset` takes.
        time: How long this call may take, such as "90s", "10m" or "1h30m". A number is seconds.
        max_ms: The most that the fast model's bundle may take for one typical text, on one thread.
        unlabelled: A file of more text for a teacher to label.
        options: Options of `lt-run fit` without their dashes, for every model that has them.
        run_dir: The folder of the search. An earlier search in it is continued.
        workers: Jobs that run at once. Default: one for each GPU, or else about the square root of the cores.
        ray: Run the jobs on this Ray cluster.
        gpus_per_job: GPUs for each job; a fraction lets jobs share one.
    """
    started, settings = clock.monotonic(), flat_options(options or {})
    if unlabelled is not None:
        settings["unlabelled"] = str(Path(unlabelled))
    if data is not None:
        from lightning_text.data.frames import dataset_name

        settings["data.dataset"] = dataset_name(data)
    request = Request(seconds_in(time), max_ms, settings)
    if not ray:
        start_fork_server(*_PRELOADED)  # It loads torch while this process does.
    workers = usual_workers(gpus_per_job, remote=bool(ray)) if workers is None else workers
    with open_executor(workers, ray=ray, gpus_per_job=gpus_per_job) as executor:
        path, request, found = _located(request, run_dir, executor)
        with locked(path, "search"):
            folder = AutoFolder(path, _identity(settings, found))
            folder.kept[VERSION] = request.options.get(VERSION, NEWEST_VERSION)
            found = replace(found, held_out_rows=folder.kept.setdefault("held_out_rows", found.held_out_rows))
            summary = Search(request, Setting(found, request.options), folder, executor, started).run()
    return Found(path, Run.at(path / "best"), Run.at(path / "fast"), summary)


def _identity(settings: dict[str, Any], found: Survey) -> dict[str, Any]:
    decisive = {key: value for key, value in settings.items() if not key.startswith(_FREE_TO_CHANGE)}
    return decisive | {"the data's fingerprint": found.fingerprint}


def _located(request: Request, run_dir: StrPath | None, executor: Executor) -> tuple[Path, Request, Survey]:
    """The search's folder. One that an earlier release began reads and splits its data as that release did."""

    def place(found: Survey) -> Path:
        name = regex.sub(r"[^\w-]+", "_", found.name)[:60]
        default = RUNS / f"auto-{name}-{digest(_identity(request.options, found))[:6]}"
        return Path(run_dir or default).expanduser().absolute()

    found = _surveyed(request, executor)
    path = place(found)
    alike = [path] if run_dir or path.exists() else path.parent.glob(f"{path.name[:-6]}??????")
    for version in {begun_with_version(each) for each in alike} - {None, NEWEST_VERSION}:
        earlier = replace(request, options={VERSION: version} | request.options)
        with suppress(UserError):  # Then that release could not have begun a search on this data.
            then = _surveyed(earlier, executor)
            if begun_with_version(place(then)) == version:
                return place(then), earlier, then
    return path, request, found


def _surveyed(request: Request, executor: Executor) -> Survey:
    with TemporaryDirectory() as scratch:  # Its messages come back in the survey, and its error in the outcome.
        job = Job("survey", survey, (request.options, request.seconds), log=Path(scratch, "survey.log"))
        (outcome,) = executor.run([job])
    if outcome.error:
        raise UserError(outcome.error)
    return outcome.value
