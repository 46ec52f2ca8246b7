"""Dropout with a faster source of random bits. On a CPU, drawing torch's mask can cost more than the layer after it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.ops.kernels import use_compiled

LEVELS = 2**16  # The drop probability is rounded to a multiple of 1 / LEVELS.
SMALL = 4096  # Below this many values, calling a kernel costs more than it saves.


def dropout(values: Tensor, p: float, training: bool = True, index: Tensor | None = None) -> Tensor:
    """`F.dropout` of `values`, or of its rows `index`. Like that, it is a function of torch's random state alone."""
    dropped, rows = round(p * LEVELS), index is None or values.dim() == 2
    if not (training and rows and values.numel() >= SMALL and use_compiled(values) and 0 < dropped < LEVELS):
        return F.dropout(values if index is None else values.index_select(0, index), p, training)
    from lightning_text.ops.compiled.rows import Dropped

    return Dropped.apply(values, index, (int(torch.randint(2**32, ())), dropped * 2**32 // LEVELS))


class Dropout(nn.Dropout):
    """`nn.Dropout` through `dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training)
