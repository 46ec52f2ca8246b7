"""Ranking by a model's score plus a multiple of a retrieval score."""

import numpy as np
import torch
from torch import Tensor

from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.ranking_metrics import ranking_metrics

_WEIGHTS = np.append(0, np.geomspace(1e-4, 10, 21)).astype(np.float32)


class BlendedRanking(Ranking):
    """The multiple is the one with the best validation MAP. It is no part of the loss."""

    weight: Tensor

    def __init__(self, plain: Ranking) -> None:
        super().__init__(plain.pointwise, plain.margin, plain.negatives)
        self.register_buffer("weight", torch.tensor(0.0))

    def blend(self, parts: Tensor) -> Tensor:
        """[B, 2], the model's and the retrieval score, to [B]."""
        return parts[:, 0] + self.weight * parts[:, 1]

    def tune(self, evaluation: Evaluation) -> None:
        """Takes the two scores apart, [N, 2], and leaves their best blend in the evaluation."""
        blends = evaluation.scores[:, 0] + _WEIGHTS[:, None] * evaluation.scores[:, 1]
        best = np.argmax([ranking_metrics(scores, evaluation.labels, evaluation.groups)["map"] for scores in blends])
        self.weight.fill_(float(_WEIGHTS[best]))
        evaluation.scores = blends[best]

    def report(self, evaluation: Evaluation) -> dict[str, float]:
        return super().report(evaluation) | {"blend_weight": self.weight.item()}
