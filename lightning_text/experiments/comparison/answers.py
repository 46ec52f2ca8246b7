"""A model's answers to labelled rows, and their scores."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from lightning_text.experiments.leaderboard.scores import METRIC_NAMES, Scores, scores_of
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.store.run import Metrics, Result
from lightning_text.tasks.metric_names import metric_names
from lightning_text.text.features import TextWithFeatures
from lightning_text.text.records import Record
from lightning_text.text.roles import of_kind
from lightning_text.text.schema import TextSchema
from lightning_text.training.answering import strings_of

_WARM_UP_ROWS = 8  # The first call loads kernels, which is no part of a model's speed.
_LARGEST_MATRIX = 200


class Answers(NamedTuple):
    records: list[Record]  # As in predictions.jsonl, without the probabilities
    rows_per_s: float


def answer(predictor: BasePredictor, table: pa.Table, rows: Sequence[Record], spelt: Callable[[str], str]) -> Answers:
    """`rows` has each row's place and target. `spelt` gives the name under which a label is compared."""
    texts, pairs = strings_of(table)
    if features := [table[name].to_pylist() for name in of_kind("feature", table.column_names)]:
        texts = list(map(TextWithFeatures.of, texts, zip(*features)))
    predictor.score(texts[:_WARM_UP_ROWS], pairs and pairs[:_WARM_UP_ROWS])
    started = time.perf_counter()
    found = predictor.records_of(predictor.score_all(texts, pairs).scores, texts, pairs, top_k=1)
    rows_per_s = len(texts) / (time.perf_counter() - started)
    names = {label: spelt(label) for label in predictor.schema.labels}
    for record in found:
        record.pop("probabilities", None)
        if "label" in record:
            record["label"] = names[record["label"]]
        elif "labels" in record:
            record["labels"] = sorted(names[label] for label in record["labels"])
    return Answers([row | record for row, record in zip(rows, found)], rows_per_s)


class Scorer(NamedTuple):
    """Scores records over these labels. Giving another label is an error, unless a row may have several."""

    schema: TextSchema
    labels: list[str]

    @property
    def metric_names(self) -> list[str]:
        names = metric_names(self.schema.task, len(self.labels), self.schema.multilabel)
        return [name for name in names if name in METRIC_NAMES]

    def scores(self, records: list[Record], metric: str) -> Scores:
        result = {"task": self.schema.task, "multilabel": self.schema.multilabel, "labels": self.labels}
        return scores_of(records, cast(Result, result), metric)

    def metrics(self, records: list[Record]) -> Metrics:
        metrics = {name: self.scores(records, name).value for name in self.metric_names}
        if self.schema.task == "regression":
            errors = np.array([record["score"] - record["target"] for record in records])
            metrics |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
        return metrics

    def f1_by_label(self, records: list[Record]) -> dict[str, float]:
        hits, seen = np.split(self.scores(records, "macro_f1").table.sum(1), 2)
        return dict(zip(self.labels, (2 * hits / np.maximum(seen, 1)).tolist()))


def report(records: Sequence[Record], labels: Sequence[str]) -> dict[str, Any]:
    """The confusion matrix, if there is one label a row and the labels are few enough."""
    if "label" not in records[0] or len(labels) > _LARGEST_MATRIX:
        return {}
    ids, matrix = {label: index for index, label in enumerate(labels)}, np.zeros((len(labels),) * 2, dtype=int)
    for record in records:
        matrix[ids[record["target"]], ids[record["label"]]] += 1
    return {"confusion": matrix.tolist()}
