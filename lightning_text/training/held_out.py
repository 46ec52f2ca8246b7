"""Rows that a model was trained on never pass for held-out ones: they are left out, scored apart, or refused."""

import logging
from typing import Any

import numpy as np

from lightning_text.data.copies import row_keys
from lightning_text.data.corpus import Corpus
from lightning_text.data.schema import Schema
from lightning_text.data.trained_rows import trained_on
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.store.run import Scores
from lightning_text.tasks.base import Evaluation

log = logging.getLogger(__name__)


def check_overlap(schema: Schema, corpus: Corpus, split: str, own_dataset: bool) -> None:
    """`own_dataset` says that the corpus was read from where the model's training data was."""
    table, changed = corpus.splits[split], own_dataset and corpus.fingerprint != schema.fingerprint
    seen = None if (marks := _trained(schema, corpus, split)) is None else int(marks.sum())
    found = "Some of its rows may have been" if seen is None else f"{seen:,} of the {len(table):,} rows were"
    if changed and seen != 0 and corpus.splits.get("val") == corpus.splits.get("test"):
        raise UserError(
            f"{corpus.name}, or the options that split it, have changed since this run was trained, so the run's own "
            f"{split} rows cannot be told from the rest. {found} trained on. Restore the data, or name a file of "
            "other rows with --data.dataset. The run's result.json has its own scores."
        )
    if changed:
        log.warning("%s has changed since this run was trained: these may not be its %s rows.", corpus.name, split)
    if seen is None:
        log.warning("This run kept no record of its training rows. Any here raise the score.")
    elif 0 < seen < len(table) and corpus.fingerprint != schema.fingerprint:
        log.warning("%s trained on, and are left out of the scores.", found)
    elif seen:
        log.warning("%s trained on, so the scores may be too high.", found)
    else:
        log.info("%s trained on.", found)


def without_shared_rows(model: Model, corpus: Corpus, split: str, evaluation: Evaluation) -> dict[str, Any] | None:
    """If some scored rows are also in train: how many, and the metrics of the others."""
    marks = _trained(model.schema, corpus, split)
    if marks is None or not (shared := marks[evaluation.rows]).any():
        return None
    return {
        "shared": int(shared.sum()),
        "metrics": {} if shared.all() else model.task.metrics(evaluation.only(~shared)),
    }


def score_record(model: Model, corpus: Corpus, scored: dict[str, Evaluation], val_of_folds: bool = False) -> Scores:
    """The part of a result that describes these scored splits. `val_of_folds`: other models scored validation."""
    own = (name for name in scored if not (val_of_folds and name == "val"))
    apart = {name: without_shared_rows(model, corpus, name, scored[name]) for name in own}
    return {
        "val": scored["val"].metrics if "val" in scored else {},
        "test": scored["test"].metrics if "test" in scored else {},
        "scored_rows": {name: len(evaluation.rows) for name, evaluation in scored.items()},
        "without_shared_rows": {name: found for name, found in apart.items() if found},
        "report": {name: model.task.report(evaluation) for name, evaluation in scored.items()},
    }


def _trained(schema: Schema, corpus: Corpus, split: str) -> np.ndarray | None:
    trained = schema.trained_keys
    if trained is None and corpus.fingerprint == schema.fingerprint:
        trained = row_keys(corpus.splits["train"])
    return None if trained is None else trained_on(corpus.splits[split], corpus.task, trained)
