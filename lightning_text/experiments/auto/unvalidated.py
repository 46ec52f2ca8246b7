"""`auto` with too few rows to compare models: it fits the one that can learn from names and unlabelled text."""

import logging
import time
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import WHOLE, Candidate, Work
from lightning_text.experiments.auto.folder import REPORT, AutoFolder, deciding
from lightning_text.experiments.auto.request import Request
from lightning_text.experiments.auto.search import TRY_CANDIDATE
from lightning_text.experiments.auto.survey import FewRows
from lightning_text.experiments.runner import Runner
from lightning_text.readers.table import count
from lightning_text.reports.page import render
from lightning_text.store.files import digest, write_text
from lightning_text.store.run import read_result

log = logging.getLogger(__name__)


def fit_without_search(
    request: Request, data: FewRows, folder: AutoFolder, runner: Runner, started: float
) -> dict[str, Any]:
    """Deliver it as best, fast and bundle. Returns the summary."""
    name, options = data.recipe.name, data.recipe.set | request.options | data.pinned
    candidate = Candidate(f"{name}-{digest(deciding(options))[:6]}", name, data.recipe.config, options)
    place = folder.candidate(candidate.name)
    for note in data.notes:
        log.info("%s", note)
    log.info("There are no rows to compare models on, so %s is fitted, in %s.", name, folder.path)
    work = Work(candidate, place, {WHOLE: options}, "", data.typical_rows, request.max_ms, alone=True)
    (outcome,) = runner.run_all({name: (job := runner.job(candidate.name, "auto", TRY_CANDIDATE, work))}).values()
    if outcome.error or not outcome.value.size:
        raise UserError(
            f"{name} could not be fitted: {outcome.error or outcome.value.warnings[-1]} Its log is {job.log}."
        )
    attempt = outcome.value
    size, milliseconds = attempt.size, attempt.milliseconds
    folder.save(time.monotonic() - started)
    folder.deliver(attempt, attempt)
    folder.save(seconds := time.monotonic() - started)

    test = read_result(place / WHOLE)["test"]
    advice = [
        f"To serve, use the bundle of {name}, which takes {milliseconds:.2g} ms for a typical text. It had the labels' "
        f"names, {count(data.labelled_rows, 'labelled row')} and {count(data.unlabelled_rows, 'unlabelled text')}.",
        f"Its test accuracy is {test['accuracy']:.3f}." if test else "Nothing has measured how often it is right.",
        "Its probabilities have not been checked against labelled rows, so do not read them as chances.",
        "To improve it, label the rows that lt-run suggest chooses. Once enough rows are also labelled at random, "
        "lt-run auto compares models on those.",
    ]
    if milliseconds > request.max_ms:
        advice.insert(1, f"That is over the limit of {request.max_ms:g} ms. No quicker model is tried yet.")
    model = {"name": name, "val": {}, "test": test, "milliseconds": milliseconds, "size": size, "calibrated": False}
    summary = {
        "run_dir": str(folder.path),
        "dataset": data.name,
        "finished": True,
        "index": False,
        "seconds": seconds,
        "max_ms": request.max_ms,
        "within_max_ms": milliseconds <= request.max_ms,
        "best": model,
        "fast": model,
        "fast_gives_up": None,
        "caution": None,
        "data": data.notes,
        "warnings": [],
        "advice": advice,
    }
    write_text(folder.path / REPORT, render("auto_unvalidated", **summary))
    return summary
