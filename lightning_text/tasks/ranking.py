"""Ranking a question's candidate answers."""

from typing import Any

import numpy as np
import torch.nn.functional as F
from scipy import special
from torch import Tensor

from lightning_text.data.loaders import Negatives
from lightning_text.ops.batch import Batch
from lightning_text.ops.ragged import Layout, Ragged, at_least_float32
from lightning_text.tasks.added_metrics import MetricInputs
from lightning_text.tasks.base import ConstantScore, Evaluation, Task
from lightning_text.tasks.classification import Classification
from lightning_text.tasks.ranking_metrics import RANKING_METRICS, ranking_metrics


class Ranking(Task):
    """Takes one score per pair [B], or two logits [B, 2] whose difference is the score."""

    outputs = 2
    metric_names: tuple[str, ...] = RANKING_METRICS

    def __init__(self, pointwise: Classification, margin: float, negatives: Negatives | None = None) -> None:
        super().__init__()
        self.pointwise, self.margin, self.negatives = pointwise, margin, negatives

    @property
    def per_row(self) -> Task:
        return self.pointwise

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Cross-entropy on each pair, or the mean hinge loss of each wrong answer against its correct one."""
        if batch.contests is None:
            return self.pointwise.loss(logits, batch)
        scores = Ragged(self.scores(logits), Layout(batch.contests, logits.device))
        hinge = F.relu(self.margin - scores.spread(scores.first()) + scores.values)
        if batch.teacher_logits is not None:  # Mix both orders, by the teacher's probability of each.
            teacher = scores.like(self.scores(batch.teacher_logits).to(hinge.dtype) / batch.temperature)
            wrong_wins = (teacher.values - teacher.spread(teacher.first())).sigmoid()
            hinge = hinge.lerp(F.relu(self.margin + scores.spread(scores.first()) - scores.values), wrong_wins)
        hinge = hinge if batch.weights is None else hinge * batch.weights  # A contest weighs as its correct answer.
        return (hinge * (scores.layout.positions > 0)).sum() / (len(batch) - len(scores))

    def loss_denominator(self, batch: Batch) -> Tensor | int:
        return self.pointwise.loss_denominator(batch) if batch.contests is None else len(batch) - len(batch.contests)

    def prior_logits(self, labels: np.ndarray, row_weights: np.ndarray) -> Tensor:
        return self.pointwise.prior_logits(labels, row_weights)

    def hardest(self, scores: Tensor, batch: Batch) -> Batch:
        """Cut each contest down to its correct answer and its best-scored wrong one."""
        assert batch.contests is not None
        layout = Layout(batch.contests, scores.device)
        wrong = layout.pad(scores, -np.inf)[:, 1:].argmax(1).cpu().numpy() + 1
        picked = batch.select(np.stack([layout.starts, layout.starts + wrong], 1).ravel())
        picked.contests = np.full(len(layout), 2)
        return picked

    def scores(self, logits: Tensor) -> Tensor:
        logits = at_least_float32(logits)
        return logits if logits.dim() == 1 else logits[:, 1] - logits[:, 0]

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        return ranking_metrics(evaluation.scores, evaluation.labels, evaluation.groups)

    def metric_inputs(self, evaluation: Evaluation) -> MetricInputs:
        """torchmetrics would break ties by row order, and count a correct answer scored 0 or less as wrong."""
        scores, truth = evaluation.scores, evaluation.labels.astype(np.int64)
        order = np.lexsort((np.random.default_rng(0).random(len(scores)), scores))
        ranks = (np.argsort(order) + 1) / len(order)
        probabilities = special.expit(np.stack([-scores, scores], 1).astype(np.float64))
        arguments = {"task": "binary", "num_classes": 2}
        domains, accepted = ("retrieval", "classification"), (scores > 0).astype(np.int64)
        return MetricInputs(domains, truth, accepted, probabilities, arguments, ranks, evaluation.groups)

    def split_loss(self, evaluation: Evaluation) -> float | None:
        """The correct answers' log loss under a softmax over each question's candidates."""
        scores, correct = evaluation.scores.astype(np.float64), evaluation.labels == 1
        totals = np.full(evaluation.groups.max() + 1, -np.inf)
        np.logaddexp.at(totals, evaluation.groups, scores)
        return float((totals[evaluation.groups] - scores)[correct].mean()) if correct.any() else None

    def constant_score(self, evaluation: Evaluation) -> ConstantScore:
        tied = ranking_metrics(np.zeros_like(evaluation.scores), evaluation.labels, evaluation.groups)
        return ConstantScore("a random order", "map", tied["map"])

    def error_sizes(self, evaluation: Evaluation) -> np.ndarray:
        """How far a wrong answer is above its question's best correct one."""
        scores, groups, correct = evaluation.scores, evaluation.groups, evaluation.labels == 1
        best = np.full(groups.max() + 1, -np.inf)
        np.maximum.at(best, groups[correct], scores[correct])
        return np.where(np.isfinite(best[groups]), scores - best[groups], 0)

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        return {"questions": len(np.unique(evaluation.groups))}
