"""The floor of every leaderboard."""

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.models.baseline import Baseline
from lightning_text.models.views import Bars, View
from lightning_text.ops.batch import Batch


class Majority(Baseline):
    """Majority class: every row gets the label frequencies of the training split, or its mean score."""

    name = "majority"
    own_features = True  # It ignores feature columns too.

    def build_layers(self) -> None:
        self.logits = nn.Parameter(torch.zeros(self.task.outputs), requires_grad=False)

    def initialize(self, data: TextDataModule) -> None:
        train = data.split("train")
        labels, weights = np.asarray(train.labels), np.ones(len(train)) if train.weights is None else train.weights
        self.logits.copy_(self.task.prior_logits(labels, weights))

    def forward(self, batch: Batch) -> Tensor:
        return self.logits.expand(len(batch), -1)

    def views(self, batch: Batch) -> list[View]:
        shares = torch.tensor(self.schema.label_counts) / self.schema.train_rows
        return [Bars("Share of training rows", self.schema.labels, shares)] if self.schema.labels else []
