"""What `lt-run test` keeps: a folder for each scoring, beside the run's own result."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Any

import regex

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.store.files import checksum, digest, write_json
from lightning_text.store.migrations import FORMAT
from lightning_text.store.run_files import CONFIG, EVALUATIONS, PREDICTIONS, RESULT, SCORES
from lightning_text.training.answering import refusals
from lightning_text.training.held_out import score_record
from lightning_text.training.result import write_predictions

log = logging.getLogger(__name__)


def save_test_scores(
    checkpoint: Path, model: Model, data: TextDataModule, metrics: dict[str, float], out_of_scope_label: str | None
) -> None:
    """The folder is named after its contents, so only a repeat with the same weights, rows and scores replaces it."""
    run, corpus = checkpoint.parent, data.corpus
    if not any((run / name).is_file() for name in (RESULT, CONFIG)):
        log.info("%s is not in a run folder, so these scores are not saved.", checkpoint)
        return
    record: dict[str, Any] = {
        "format": FORMAT,
        "model": model.name or type(model).__name__,
        "checkpoint": checkpoint.name,
        "checkpoint_sha256": checksum(checkpoint),
        "dataset": corpus.name,
        "data_fingerprint": corpus.fingerprint,
        "labels": corpus.labels,
        "rows": {"test": len(corpus.splits["test"])},
        "out_of_scope_label": out_of_scope_label,
        "test": metrics,
    }
    # Rows out of scope have no true label among the model's, so there is no report or target for them.
    evaluation = model.evaluation if out_of_scope_label is None else None
    if evaluation is not None:
        scores = score_record(model, corpus, {"test": evaluation})
        record |= {key: value for key, value in scores.items() if key not in ("val", "test")}
    name = regex.sub(r"[^\w-]+", "_", corpus.name)[:50]
    folder = run / EVALUATIONS / f"{name}-{digest(record)[:8]}"
    record |= {"source": data.options.dataset, "date": datetime.now().astimezone().isoformat(timespec="seconds")}
    try:
        if evaluation is not None:
            refused = refusals(model, evaluation, corpus.splits["test"])
            write_predictions(folder / PREDICTIONS, model, evaluation, corpus, "test", refused)
        write_json(folder / SCORES, record)
    except UserError as error:  # A read-only run can still be scored.
        log.warning("These scores are not saved. %s", error)
    else:
        log.info("Saved in %s", folder)
