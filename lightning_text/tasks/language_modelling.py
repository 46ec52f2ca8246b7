"""Predicting the words of unlabelled text."""

from typing import Any

import numpy as np
from torch import Tensor

from lightning_text.ops.batch import Batch
from lightning_text.tasks.base import Evaluation, Task
from lightning_text.text.records import Decoder


class LanguageModelling(Task):
    """Logits over a vocabulary are too large to keep, so a model gives each text's summed loss and target count."""

    outputs = 2
    metric_names = ("perplexity", "log_loss")

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        losses, targets = logits.sum(0)
        return losses / targets

    def scores(self, logits: Tensor) -> Tensor:
        return logits

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        losses, targets = evaluation.scores.sum(0, dtype=np.float64)
        return {"perplexity": float(np.exp(losses / targets)), "log_loss": float(losses / targets)}

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        return {"targets": int(evaluation.scores[:, 1].sum(dtype=np.float64))}

    @property
    def decoder(self) -> Decoder:
        return Decoder("perplexity")

    def targets(self, labels: np.ndarray) -> list[Any]:
        return [None] * len(labels)
