"""The floor of every leaderboard."""

import torch
from torch import Tensor, nn

from lightning_text.models.baseline import Baseline
from lightning_text.models.views import Bars, View
from lightning_text.ops.batch import Batch


class Majority(Baseline):
    """Majority class: every row gets the label frequencies of the training split, so candidate answers all tie."""

    name = "majority"

    def build_layers(self) -> None:
        # Half a row for each outcome keeps the loss finite for a label that train lacks.
        counts = torch.tensor(self.schema.label_counts) + 0.5
        others = self.schema.train_rows + 1 - counts if self.schema.multilabel else counts.sum()
        self.logits = nn.Parameter((counts / others).log(), requires_grad=False)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits.expand(len(batch), -1)

    def views(self, batch: Batch) -> list[View]:
        shares = torch.tensor(self.schema.label_counts) / self.schema.train_rows
        return [Bars("Share of training rows", self.schema.labels, shares)]
