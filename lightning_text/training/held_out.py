"""Scoring a model on rows that it was trained on: counted, and refused where it would pass for a held-out score."""

import logging

import numpy as np

from lightning_text.data.corpus import Corpus
from lightning_text.data.schema import Schema
from lightning_text.data.trained_rows import row_keys
from lightning_text.errors import UserError

log = logging.getLogger(__name__)


def check_overlap(schema: Schema, corpus: Corpus, split: str, own_dataset: bool) -> None:
    """`own_dataset` says that the corpus was read from where the model's training data was."""
    table, changed = corpus.splits[split], own_dataset and corpus.fingerprint != schema.fingerprint
    seen = _count_trained(schema, corpus, split)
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
        log.warning("This run is from a release that kept no record of its training rows. Any here raise the score.")
    elif seen:
        log.warning("%s trained on, so the scores may be too high.", found)
    else:
        log.info("%s trained on.", found)


def _count_trained(schema: Schema, corpus: Corpus, split: str) -> int | None:
    if schema.trained_rows is not None:
        trained = schema.trained_rows.numpy()
    elif corpus.fingerprint == schema.fingerprint:
        trained = row_keys(corpus.splits["train"])
    else:
        return None
    return int(np.isin(row_keys(corpus.splits[split]), trained).sum())
