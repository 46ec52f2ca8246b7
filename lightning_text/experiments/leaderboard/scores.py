"""A run's test predictions, in a form that can be scored again under any weighting of the examples."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lightning_text.experiments.leaderboard.runs import RankedRun
from lightning_text.store.run import Result
from lightning_text.store.run_files import PREDICTIONS
from lightning_text.tasks.correlation import CORRELATIONS
from lightning_text.tasks.ranking_metrics import RANKING_METRICS, question_metrics
from lightning_text.tasks.retrieval_metrics import RETRIEVAL_METRICS, search_metrics
from lightning_text.text.records import Record

METRIC_NAMES = {
    "accuracy": "accuracy",
    "f1": "F1",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "map": "MAP",
    "mrr": "MRR",
    "p_at_1": "P@1",
    "recall_at_1": "recall@1",
    "recall_at_10": "recall@10",
    "ndcg_at_10": "nDCG@10",
    "spearman": "Spearman",
    "pearson": "Pearson",
}


@dataclass(frozen=True)
class Scores:
    """One column per example, or per question. Its rows hold a value to average, or else the counts behind F1."""

    metric: str
    table: sparse.csr_array  # [1, N], or [2K, N]: each label's hits, then its predictions plus true rows
    every_label: bool = False  # Macro-F1 also counts labels that do not occur.
    originals: np.ndarray | None = None  # For each example, the first that is a copy of it

    @classmethod
    def averaging(cls, values: np.ndarray, metric: str = "accuracy") -> "Scores":
        return cls(metric, sparse.csr_array(values[None].astype(float)))

    def __len__(self) -> int:
        return self.table.shape[1]

    def under(self, weights: np.ndarray) -> np.ndarray:
        """The metric for each column of `weights` [N, B], which says how often each example counts."""
        totals = self.table @ weights
        if not self.metric.endswith("f1"):
            return totals[0] / weights.sum(0)
        hits, seen = np.split(totals, 2)
        if self.metric == "micro_f1":
            return 2 * hits.sum(0) / np.maximum(seen.sum(0), 1)
        f1 = 2 * hits / np.maximum(seen, 1)
        if self.metric == "f1":
            return f1[-1]
        return f1.mean(0) if self.every_label else f1.sum(0) / (seen > 0).sum(0)

    @property
    def value(self) -> float:
        return float(self.under(np.ones((len(self), 1)))[0])


@dataclass(frozen=True)
class Correlations(Scores):
    """The rows are the predictions, the targets and each example's fold. The metric is the mean over the folds."""

    def under(self, weights: np.ndarray) -> np.ndarray:
        scores, targets, folds = self.table.toarray()
        parts = (folds == fold for fold in np.unique(folds))
        return np.mean([CORRELATIONS[self.metric](scores[rows], targets[rows], weights[rows]) for rows in parts], 0)


def read_scores(run: RankedRun, metric: str) -> Scores:
    """Raises ValueError unless the predictions are whole and give the recorded score."""
    parts: list[Scores] = []
    for part in run.parts:
        try:
            records = _records(part.predictions)
            scores = scores_of(records, part.result, metric, len(parts))
        except OSError as error:
            raise ValueError(f"Cannot read {PREDICTIONS}: {error.strerror}.") from error
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{PREDICTIONS} is damaged.") from error
        # Written so that a score of NaN fails too.
        if len(records) != part.result["rows"]["test"] or not abs(scores.value - part.result["test"][metric]) < 1e-6:
            raise ValueError(f"{PREDICTIONS} does not give the recorded test {metric}.")
        parts.append(scores)
    return _joined(parts)


def scores_in(
    files: Sequence[Path], result: Result, metric: str, change: Callable[[list[Record]], list[Record]] = list
) -> Scores:
    """The same for any files of predictions, one for each fold. `change` may put other answers in a file's records."""
    return _joined([scores_of(change(_records(file)), result, metric, fold) for fold, file in enumerate(files)])


def _records(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [{**json.loads(line), "probabilities": None} for line in file]


def _joined(parts: Sequence[Scores]) -> Scores:
    starts = np.cumsum([0, *map(len, parts)])
    originals = np.concatenate([start + part.originals for start, part in zip(starts, parts)])
    return replace(parts[0], table=sparse.hstack([part.table for part in parts], format="csr"), originals=originals)


def scores_of(records: list[dict[str, Any]], result: Result, metric: str, fold: int = 0) -> Scores:
    scores = _example_scores(records, result, metric, fold)
    originals = [record.get("copy_of", position) for position, record in enumerate(records[: len(scores)])]
    return replace(scores, originals=np.array(originals, dtype=int))


def _example_scores(records: list[dict[str, Any]], result: Result, metric: str, fold: int) -> Scores:
    if metric in CORRELATIONS:
        columns = np.array([(r["score"], r["target"], fold) for r in records], dtype=np.float32)  # As they were scored
        return Correlations(metric, sparse.csr_array(columns.T.astype(float)))
    if result.get("task") == "retrieval":
        ranks, tied, groups = (np.array([r[key] for r in records]) for key in ("rank", "tied", "group"))
        return Scores.averaging(search_metrics(ranks, tied, groups)[:, RETRIEVAL_METRICS.index(metric)], metric)
    if metric in RANKING_METRICS:
        scores, labels, groups = (np.array([r[key] for r in records]) for key in ("score", "target", "group"))
        return Scores.averaging(question_metrics(scores, labels, groups)[:, RANKING_METRICS.index(metric)], metric)
    several = bool(result.get("multilabel"))
    guesses = _indicator([r["labels"] if several else [r["label"]] for r in records], result["labels"])
    targets = _indicator([r["target"] if several else [r["target"]] for r in records], result["labels"])
    if metric == "accuracy":
        return Scores.averaging(abs(guesses - targets).sum(0) == 0)
    return Scores(metric, sparse.vstack([guesses * targets, guesses + targets], format="csr"), several)


def _indicator(examples: Sequence[Sequence[str]], labels: Sequence[str]) -> sparse.csr_array:
    """Any other label is passed over, as it is in a comparison of the labels that several models share."""
    ids = {label: index for index, label in enumerate(labels)}
    rows = np.array([ids.get(label, -1) for example in examples for label in example], dtype=int)
    columns, known = np.repeat(np.arange(len(examples)), list(map(len, examples))), rows >= 0
    return sparse.csr_array((np.ones(known.sum()), (rows[known], columns[known])), shape=(len(labels), len(examples)))
