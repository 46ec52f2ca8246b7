"""Scoring a model that may decline to answer: how much it answers, how much is right, and what is out of scope."""

import logging
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lightning_text.data.copies import first_copies
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.models.scoring import declined, in_order
from lightning_text.readers.table import quote
from lightning_text.tasks.base import Evaluation
from lightning_text.text.records import Decoder

Strings = tuple[list[str], list[str] | None]  # Texts, and for pairs the second texts
log = logging.getLogger(__name__)


class Share(NamedTuple):
    hits: int
    of: int

    @property
    def value(self) -> float:
        return self.hits / max(self.of, 1)

    @property
    def interval(self) -> tuple[float, float]:
        low, high = exact_interval(np.array(self.hits), np.array(self.of))
        return float(low), float(high)

    def to_plain(self) -> dict[str, Any]:
        return {"value": self.value, "interval": list(self.interval), "hits": self.hits, "of": self.of}

    def __str__(self) -> str:
        return "{:.3f} (95% interval {:.3f} to {:.3f}; {:,} of {:,})".format(self.value, *self.interval, *self)


def exact_interval(hits: np.ndarray, of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's, at 95%."""
    from scipy.special import betaincinv

    low, high = betaincinv(hits, of - hits + 1, 0.025), betaincinv(hits + 1, of - hits, 0.975)
    return np.where(hits > 0, low, 0), np.where(hits < of, high, 1)


def share(marks: np.ndarray) -> Share:
    return Share(int(marks.sum()), marks.size)


def evaluation_of(model: Model, scores: np.ndarray, labels: Any) -> Evaluation:
    evaluation = Evaluation(np.arange(len(scores)), scores, labels, np.zeros(len(scores), dtype=np.int64))
    evaluation.metrics = model.task.metrics(evaluation)
    return evaluation


def strings_of(table: pa.Table) -> Strings:
    return table["text"].to_pylist(), table["pair"].to_pylist() if "pair" in table.column_names else None


def refusals(model: Model, evaluation: Evaluation, table: pa.Table) -> np.ndarray | None:
    """`abstain` for each scored row of the table, or None if the model always answers."""
    if model.task.decoder.abstention is None:
        return None
    return declined(model, evaluation.scores, *strings_of(table.take(evaluation.rows)))


def distinct_rows(table: pa.Table, labels: np.ndarray) -> np.ndarray:
    """Which rows are the first with their text and label. A further copy is no further evidence."""
    rows = np.column_stack([first_copies(table), labels.reshape(len(labels), -1)])
    return np.isin(np.arange(len(rows)), np.unique(rows, axis=0, return_index=True)[1])


def without_copies(table: pa.Table, evaluation: Evaluation, refused: np.ndarray) -> tuple[Evaluation, np.ndarray]:
    distinct = distinct_rows(table.take(evaluation.rows), evaluation.labels)
    return evaluation.only(distinct), refused[distinct]


def right_rows(decoder: Decoder, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return decoder.class_ids(scores) == labels if labels.ndim == 1 else (decoder.chosen(scores) == labels).all(1)


def coverage_and_precision(decoder: Decoder, evaluation: Evaluation, refused: np.ndarray) -> dict[str, Share]:
    """Of rows. For multi-label data, of labels: the true ones that are given, and the given ones that are true."""
    scores, labels = evaluation.scores, evaluation.labels
    if labels.ndim == 1:
        return {"coverage": share(~refused), "precision": share(right_rows(decoder, scores, labels)[~refused])}
    given = decoder.chosen(scores) & ~refused[:, None]
    return {"coverage": share(given[labels]), "precision": share(labels[given])}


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
