"""`lt-run test --out_of_scope_label`: score data in which one label marks the rows that should get no answer."""

import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.models.scoring import declined, in_order
from lightning_text.readers.table import quote
from lightning_text.training.answering import (
    Share,
    coverage_and_precision,
    evaluation_of,
    right_rows,
    share,
    strings_of,
)

log = logging.getLogger(__name__)


def with_label(model: Model, label: str) -> SimpleNamespace:
    """What a DataModule must follow to read the model's labels and this one."""
    if not model.task.decoder.gives_probabilities:
        raise UserError("--out_of_scope_label is for classifiers, and this run gives scores. Leave it out.")
    schema = replace(model.schema, labels=list(dict.fromkeys([*model.schema.labels, label])))
    return SimpleNamespace(data_needs=replace(model.data_needs, schema=schema))


def score_with_out_of_scope(
    model: Model, data: TextDataModule, name: str, label: str
) -> tuple[dict[str, float], dict[str, Share]]:
    """The usual metrics of the other rows, and the shares that count refusals."""
    split, decoder, known = data.split(name), model.task.decoder, model.schema.labels
    index, labels = data.schema.labels.index(label), split.labels
    assert labels is not None
    outside = labels == index if labels.ndim == 1 else labels[:, index]
    if outside.all() or not outside.any():
        raise UserError(
            f"{'Every' if outside.any() else 'No'} {name} row of {data.corpus.name} has the label {quote(label)}. "
            "Check --out_of_scope_label, and give --data.dataset a file with rows both in and out of scope."
        )
    scores = in_order(model, split, model.scores, data.options.eval_batch_size)
    refused = declined(model, scores, *strings_of(data.corpus.splits[name]))
    if refused is None:
        refused = np.zeros(len(scores), dtype=bool)
        if label not in known:
            log.warning("This run answers every row. To give it a threshold, use `lt-run calibrate`.")
    if label in known:  # It was trained as a class, so predicting it is a refusal too.
        refused |= decoder.class_ids(scores) == index if labels.ndim == 1 else decoder.chosen(scores)[:, index]
    truth = labels[~outside] if labels.ndim == 1 else labels[~outside, : len(known)]
    inside = evaluation_of(model, scores[~outside], truth)
    return inside.metrics, coverage_and_precision(decoder, inside, refused[~outside]) | {
        "in_scope_accuracy": share(right_rows(decoder, inside.scores, truth) & ~refused[~outside]),
        "out_of_scope_recall": share(refused[outside]),
    }
