"""Soft alignment in both directions between the two texts of each pair."""

import torch
from torch import Tensor

from lightning_text.layers.matching import unit
from lightning_text.ops.grid import Grid
from lightning_text.ops.kernels import pair_product
from lightning_text.ops.ragged import Ragged, at_least_float32


class Alignment:
    """Takes all first texts and then all second texts, as a shared encoder gives them. It has no parameters."""

    def __init__(self, both: Ragged, cosine: bool = False) -> None:
        first, second = both.halves()
        self._first, self._second = first.padded(), second.padded()
        if cosine:
            scores = pair_product(unit(self._first), unit(self._second).mT)
        else:
            # Unscaled dot products are large, and a softmax magnifies bf16's rounding of them.
            with torch.autocast(both.values.device.type, enabled=False):
                scores = at_least_float32(self._first) @ at_least_float32(self._second).mT
        grid = Grid(scores, first.layout, second.layout)
        self.over_second, self.over_first = grid.softmax(), grid.T.softmax()  # [B, M, N] and [B, N, M]

    def attended(self) -> Tensor:
        """[T, width]: for each word of either text, its weighted average of the other text."""
        sides = (self.over_second, self._second), (self.over_first, self._first)
        return torch.cat([grid.weigh(other).values for grid, other in sides])
