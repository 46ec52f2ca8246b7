"""What a table's feature columns add to a model's logits."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.text.features import Feature


class FeatureLayer(nn.Module):
    """Adding this to an output layer is the same as joining the features to that layer's input."""

    def __init__(self, features: Sequence[Feature], outputs: int) -> None:
        super().__init__()
        self.widths = [feature.width for feature in features]
        self.weight = nn.Parameter(torch.zeros(outputs, sum(self.widths)))

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features.to(self.weight.dtype), self.weight)

    def join(self, logits: Tensor, features: Tensor) -> Tensor:
        """To logits [B, outputs], or to a ranking score [B], which stands for the difference of two logits."""
        added = self(features)
        return logits + (added if logits.dim() == 2 else added[:, 1] - added[:, 0])

    def by_column(self, features: Tensor) -> Tensor:
        """[columns, outputs]: what each column of one row adds."""
        return torch.stack([part.sum(1) for part in (self.weight * features[0]).split(self.widths, 1)])
