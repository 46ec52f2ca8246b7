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


def from_all_ranks(parts: list[Evaluation], ranks: int) -> Evaluation:
    if ranks > 1:
        gathered: list[Any] = [None] * ranks
        torch.distributed.all_gather_object(gathered, parts)
        parts = [part for rank in gathered for part in rank]
    return Evaluation.merge(parts)


def require_finite(values: Any, what: str, step: int) -> None:
    if not np.isfinite(values).all():
        raise UserError(
            f"The {what} is NaN or infinite by step {step}. Checkpoints saved earlier are intact. "
            "Train again with a lower --model.lr, or with --trainer.gradient_clip_val 5."
        )
