"""Batch normalisation that can take the last, short batch of an epoch."""

import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.ops.ragged import at_least_float32


class BatchNorm(nn.BatchNorm1d):
    """One row has no variance, so it is normalised with the running statistics and leaves them as they are."""

    def forward(self, input: Tensor) -> Tensor:
        input = at_least_float32(input)
        if len(input) > 1:
            return super().forward(input)
        return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
