"""The last job of a chosen model: calibrate it, score it on test, and export it."""

import shutil
import time
from pathlib import Path

from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import WHOLE, Attempt, Context
from lightning_text.experiments.auto.folder import BUNDLE, FINAL, INDEX
from lightning_text.experiments.bundle_cost import typical_milliseconds
from lightning_text.inference.calibrate import calibrate
from lightning_text.inference.export import export
from lightning_text.inference.uncalibrated import copy_with_test, index_own_collection
from lightning_text.store.files import new_folder_path
from lightning_text.text.task_kinds import KINDS


def finish(attempt: Attempt, folder: Path, context: Context) -> Attempt:
    """Write `folder/final`, which has the delivered run, its bundle, and for a search its index."""
    survey, device = context.survey, "cpu" if context.options.get("trainer.accelerator") == "cpu" else "auto"
    shutil.rmtree(folder / FINAL, ignore_errors=True)
    with new_folder_path(folder / FINAL) as draft:
        if survey.labels and not KINDS[survey.kind].ranks:
            folds = [folder / fold for fold in context.folds]
            calibrate(folder / WHOLE, draft / WHOLE, test=survey.test, trust=True, device=device, folds=folds)
        else:
            copy_with_test(folder / WHOLE, draft / WHOLE, survey.test, device)
        if survey.kind == "retrieval":
            index_own_collection(draft / WHOLE, draft / INDEX)
        if attempt.size:
            export(draft / WHOLE, draft / BUNDLE, attempt.quantize, trust=True)
        elif not attempt.export_seconds:
            export_and_time(attempt, draft, survey.typical_rows)
    return attempt


def export_and_time(attempt: Attempt, folder: Path, rows: list[dict[str, str]]) -> Attempt:
    """Export the folder's run, in int8 if that loses nothing. One that cannot be exported may still lead or teach."""
    started = time.monotonic()
    try:
        bundle = export(folder / WHOLE, folder / BUNDLE, "auto", trust=True)
    except UserError as error:
        attempt.warnings.append(str(error))
    else:
        attempt.size, attempt.quantize = bundle.size, "int8" if bundle.quantize else None
        attempt.milliseconds = typical_milliseconds(bundle.folder, rows)
    attempt.export_seconds = time.monotonic() - started
    return attempt
