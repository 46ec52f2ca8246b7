"""What a model collects from step to step: its losses, and its scores on every row exactly once."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.tasks.base import Evaluation


class Losses:
    """An epoch's losses. They stay on the device until asked for, because reading one waits for it."""

    def __init__(self) -> None:
        self.waiting: list[Tensor] = []
        self.read: list[float] = []

    def settle(self, step: int) -> float:
        """The mean of those that were waiting."""
        if not self.waiting:
            return math.nan
        losses, self.waiting = torch.stack(self.waiting).tolist(), []
        require_finite(losses, "training loss", step)
        self.read += losses
        return float(np.mean(losses))

    def mean(self, step: int) -> float | None:
        self.settle(step)
        return float(np.mean(self.read)) if self.read else None


def gathered(value: Any, ranks: int) -> list[Any]:
    """Every rank's value."""
    values = [value] * ranks
    if ranks > 1:
        torch.distributed.all_gather_object(values, value)
    return values


def from_all_ranks(parts: list[Evaluation], ranks: int) -> Evaluation:
    return Evaluation.merge([part for rank in gathered(parts, ranks) for part in rank])


def split_loss(evaluation: Evaluation, ranked: bool) -> float | None:
    """How well a split's scores fit, more finely than a count of right answers can say.

    For answers to rank it is the correct ones' log loss under a softmax over each question's candidates.
    """
    if not ranked:
        return evaluation.metrics.get("log_loss", evaluation.metrics.get("rmse"))
    scores, correct = evaluation.scores.astype(np.float64), evaluation.labels == 1
    totals = np.full(evaluation.groups.max() + 1, -np.inf)
    np.logaddexp.at(totals, evaluation.groups, scores)
    return float((totals[evaluation.groups] - scores)[correct].mean()) if correct.any() else None


def require_finite(values: Any, what: str, step: int) -> None:
    if not np.isfinite(values).all():
        raise UserError(
            f"The {what} is NaN or infinite by step {step}. Checkpoints saved earlier are intact. "
            "Train again with a lower --model.lr, or with --trainer.gradient_clip_val 5."
        )
