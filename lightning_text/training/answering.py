"""Scoring a model that may decline to answer: how much it answers, and how much of that is right."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lightning_text.data.copies import first_copies
from lightning_text.models.base import Model
from lightning_text.models.scoring import declined
from lightning_text.tasks.base import Evaluation
from lightning_text.text.records import Decoder

Strings = tuple[list[str], list[str] | None]  # Texts, and for pairs the second texts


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
