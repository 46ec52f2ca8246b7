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

from lightning_text.config.durations import seconds_in
from lightning_text.config.run_config import StrPath
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import Context
from lightning_text.experiments.auto.folder import (
    BEST_BUNDLE,
    BUNDLE,
    FINGERPRINT,
    INDEX,
    REPORT,
    AutoFolder,
    begun_with,
    deciding,
)
from lightning_text.experiments.auto.portfolio import load_portfolio
from lightning_text.experiments.auto.request import Request
from lightning_text.experiments.auto.search import Search
from lightning_text.experiments.auto.survey import FewRows, Survey
from lightning_text.experiments.auto.unvalidated import fit_without_search
from lightning_text.experiments.executors import Executor, Job, open_executor
from lightning_text.experiments.executors.placement import usual_workers
from lightning_text.experiments.executors.process import start_fork_server
from lightning_text.experiments.runner import Runner, by_name
from lightning_text.experiments.yaml_files import flat_options
from lightning_text.store.files import digest
from lightning_text.store.lock import locked
from lightning_text.store.migrations import VERSION
from lightning_text.store.run import Run
from lightning_text.store.run_files import RUNS
from lightning_text.text.tokenizer import NEWEST_VERSION

log = logging.getLogger(__name__)
_PRELOADED = (f"{__package__}.work", "transformers.models.bert.modeling_bert", "transformers.models.auto.modeling_auto")


@dataclass(frozen=True)
class Found:
    """What `auto` leaves in its folder."""

    folder: Path
    best: Run  # The most accurate on validation
    fast: Run  # The most accurate within `max_ms` and `max_mb`, or else the quickest
    summary: dict[str, Any]  # The figures of the report

    @property
    def bundle(self) -> Path:
        """The export of `fast`."""
        return self.folder / BUNDLE

    @property
    def best_bundle(self) -> Path | None:
        """The export of `best`, if its model can be exported."""
        return self.folder / BEST_BUNDLE if self.summary["best"]["size"] else None

    @property
    def index(self) -> Path | None:
        """For questions and answers: the whole collection, searched by `best`."""
        return self.folder / INDEX if self.summary["index"] else None

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def auto(
    data: Any = None,
    *,
    time: str | float | timedelta = "10m",
    max_ms: float = 1.0,
    max_mb: float = 100.0,
    portfolio: StrPath | None = None,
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
        max_mb: The most megabytes that the fast model's bundle may have.
        portfolio: A YAML list of the recipes to try, in place of the shipped one.
        unlabelled: A file of more text, for a teacher to label and for a frozen encoder with few rows.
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
    request = Request(seconds_in(time), max_ms, max_mb, load_portfolio(portfolio), settings)
    if not ray:
        start_fork_server(*_PRELOADED)  # It loads torch while this process does.
    workers = usual_workers(gpus_per_job, remote=bool(ray)) if workers is None else workers
    with open_executor(workers, ray=ray, gpus_per_job=gpus_per_job) as executor:
        path, request, found = _located(request, run_dir, executor)
        with locked(path, "search"):
            folder = AutoFolder(path, _identity(settings, found))
            folder.kept[VERSION] = request.options.get(VERSION, NEWEST_VERSION)
            runner = Runner(executor, path, path.name)
            if isinstance(found, FewRows):
                summary = fit_without_search(request, found, folder, runner, started)
            else:
                found = replace(found, held_out_rows=folder.kept.setdefault("held_out_rows", found.held_out_rows))
                summary = Search(request, Context(found, request.options), folder, runner, started).run()
    return Found(path, Run.at(path / "best"), Run.at(path / "fast"), summary)


def _identity(options: dict[str, Any], found: Survey | FewRows) -> dict[str, Any]:
    return deciding(options) | {FINGERPRINT: found.fingerprint}


def _located(request: Request, run_dir: StrPath | None, executor: Executor) -> tuple[Path, Request, Survey | FewRows]:
    """The search's folder. One that an earlier release began reads and splits its data as that release did."""
    today = _surveyed(request, executor)
    stem = "auto-" + regex.sub(r"[^\w-]+", "_", today.name)[:60]
    default = RUNS / f"{stem}-{digest(_identity(request.options, today))[:6]}"
    path = Path(run_dir or default).expanduser().absolute()
    for folder in [path] if run_dir or path.exists() else sorted(path.parent.glob(f"{stem}-??????")):
        identity, version = begun_with(folder) or ({}, NEWEST_VERSION)
        same_options = identity | {FINGERPRINT: today.fingerprint} == _identity(request.options, today)
        if not (run_dir or same_options):
            continue
        begun = replace(request, options={VERSION: version} | request.options) if version != NEWEST_VERSION else request
        with suppress(UserError):  # If so, that release could not have begun a search on this data.
            found = today if begun is request else _surveyed(begun, executor)
            if run_dir or identity.get(FINGERPRINT) == found.fingerprint:
                return folder, begun, found
    return path, request, today


def _surveyed(request: Request, executor: Executor) -> Survey | FewRows:
    with TemporaryDirectory() as scratch:  # Its messages come back in the survey, and its error in the outcome.
        job = Job("survey", by_name(f"{__package__}.surveying:survey"), (request,), log=Path(scratch, "survey.log"))
        (outcome,) = executor.run([job])
    if outcome.error:
        raise UserError(outcome.error)
    return outcome.value
