"""Predicting a number for a text or a pair."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.schema import Schema
from lightning_text.ops.batch import Batch
from lightning_text.ops.ragged import at_least_float32
from lightning_text.tasks.added_metrics import MetricInputs
from lightning_text.tasks.base import ConstantScore, Evaluation, Task
from lightning_text.tasks.correlation import pearson, spearman
from lightning_text.tasks.heads import SimilarityHead
from lightning_text.tasks.metric_names import REGRESSION_METRICS


class Regression(Task):
    """A model's one output is in standard deviations from the training mean, so a recipe suits any unit."""

    outputs = 1
    metric_names = REGRESSION_METRICS
    pair_head = SimilarityHead

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.mean, self.std = schema.scale["mean"], schema.scale["std"]

    def standardised(self, labels: Any) -> Any:
        return (labels - self.mean) / self.std

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Half the squared error, whose gradient is the error itself, as that of cross-entropy is."""
        squares = (at_least_float32(logits)[:, 0] - self.standardised(batch.labels)).square()
        return torch.mean(squares if batch.weights is None else squares * batch.weights) / 2

    def prior_logits(self, labels: np.ndarray, row_weights: np.ndarray) -> Tensor:
        return torch.tensor([float(np.average(self.standardised(labels), weights=row_weights))])

    def scores(self, logits: Tensor) -> Tensor:
        return at_least_float32(logits)[:, 0] * self.std + self.mean

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        scores, labels = evaluation.scores.astype(np.float64), evaluation.labels.astype(np.float64)
        once = np.ones((len(scores), 1))
        return {
            "spearman": float(spearman(scores, labels, once)[0]),
            "pearson": float(pearson(scores, labels, once)[0]),
            "rmse": float(np.sqrt(np.mean((scores - labels) ** 2))),
            "mae": float(np.mean(np.abs(scores - labels))),
        }

    def metric_inputs(self, evaluation: Evaluation) -> MetricInputs:
        return MetricInputs(("regression",), evaluation.labels.astype(np.float64), evaluation.scores.astype(np.float64))

    def split_loss(self, evaluation: Evaluation) -> float:
        return evaluation.metrics["rmse"]

    def constant_score(self, evaluation: Evaluation) -> ConstantScore:
        rmse = np.sqrt(np.mean((evaluation.labels - self.mean) ** 2))
        return ConstantScore("always giving the mean score", "rmse", rmse)

    def error_sizes(self, evaluation: Evaluation) -> np.ndarray:
        return np.abs(evaluation.scores - evaluation.labels)

    def targets(self, labels: np.ndarray) -> list[Any]:
        """3.8 as the file has it, not as single precision does."""
        return [float(str(label)) for label in labels]
