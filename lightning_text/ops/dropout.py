"""Dropout with a faster source of random bits. On a CPU, drawing torch's mask can cost more than the layer after it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.ops.kernels import use_tuned

LEVELS = 2**16  # The drop probability is rounded to a multiple of 1 / LEVELS.
SMALL = 4096  # Below this many values, seeding a generator costs more than it saves.


def dropout(values: Tensor, p: float, training: bool = True) -> Tensor:
    """`F.dropout`, and like it a function of torch's random state alone."""
    dropped = round(p * LEVELS)
    if not (training and values.numel() >= SMALL and use_tuned(values) and 0 < dropped < LEVELS):
        return F.dropout(values, p, training)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
    kept = torch.from_numpy((draws >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    """`nn.Dropout` through `dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training)
