"""TF-IDF cosine, the baseline that models of similarity must beat."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.models.baseline import Baseline
from lightning_text.models.views import Highlight, View
from lightning_text.ops.batch import Batch
from lightning_text.ops.tracing import fed
from lightning_text.tasks.regression import Regression
from lightning_text.text.feeds.counts import TfidfCosine


class Cosine(Baseline):
    """TF-IDF cosine: the cosine of two texts' TF-IDF vectors, put on the scores' scale by a straight line."""

    name = "cosine"
    tasks = ("pair_regression",)
    home_task = "regression"
    limit = "It scores how alike two texts are."
    task: Regression

    def __init__(self, character_ngrams: int | None = 4) -> None:
        """Set what is counted.

        Args:
            character_ngrams: Count the runs of 1 to this many characters. null counts words.
        """
        super().__init__()

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        return {"counts": TfidfCosine.gather(data.split("train").columns.values(), self.options.character_ngrams)}

    def build_layers(self) -> None:
        self.cosine = TfidfCosine(self.assets["counts"])
        self.line = nn.Linear(1, 1).requires_grad_(False)

    def initialize(self, data: TextDataModule) -> None:
        from sklearn.linear_model import LinearRegression

        train = data.split("train")
        cosines = np.concatenate([self.cosine(*batch.sides) for batch in train.batches()])
        line = LinearRegression().fit(cosines[:, None], self.task.standardised(train.labels), train.weights)
        self.line.weight.fill_(line.coef_[0])
        self.line.bias.fill_(line.intercept_)

    def forward(self, batch: Batch) -> Tensor:
        return self.line(batch.text.layout.tensor(fed(self.cosine, *batch.sides), self.line.weight.dtype)[:, None])

    def views(self, batch: Batch) -> list[View]:
        views: list[View] = []
        for side, (text, other) in enumerate((batch.sides, batch.sides[::-1])):
            (words, shares), (tokens,) = self.cosine.by_gram(text, other), text.tokens()
            weights = torch.from_numpy(np.bincount(words.firsts, shares, len(tokens))).float()
            views.append(Highlight("Share of the cosine", tokens, weights, side))
        return views
