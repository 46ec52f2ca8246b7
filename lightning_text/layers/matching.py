"""Comparing two texts word by word. Pair matrices are padded, [B, M, N], and masked on both axes."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from lightning_text.batch import Batch, Text
from lightning_text.ragged import Layout, Ragged, at_least_float32


def unit(vectors: Tensor) -> Tensor:
    return F.normalize(at_least_float32(vectors), dim=-1, eps=1e-8)


def cosine(first: Tensor, second: Tensor) -> Tensor:
    return (unit(first) * unit(second)).sum(-1)


@dataclass(eq=False)
class Grid:
    """A value for each word of the first text (rows) and each word of the second (columns)."""

    values: Tensor  # [B, M, N]; whatever lies at padding is never read
    rows: Layout
    columns: Layout

    @classmethod
    def dot(cls, first: Ragged, second: Ragged) -> "Grid":
        return cls(first.padded() @ second.padded().transpose(1, 2), first.layout, second.layout)

    @classmethod
    def same_word(cls, first: Text, second: Text) -> "Grid":
        """True where the words are equal, unknown ones included."""
        equal = first.layout.pad(first.keys)[:, :, None] == second.layout.pad(second.keys)[:, None]
        return cls(equal, first.layout, second.layout)

    @property
    def T(self) -> "Grid":
        return Grid(self.values.transpose(1, 2), self.columns, self.rows)

    def like(self, values: Tensor) -> "Grid":
        return Grid(values, self.rows, self.columns)

    def masked(self, fill: float = 0) -> Tensor:
        """[B, M, N] with `fill` wherever either word is padding."""
        return self.values.masked_fill(~(self.rows.mask[:, :, None] & self.columns.mask[:, None]), fill)

    def max(self) -> Ragged:
        """Each row word's best value over the real columns."""
        return self.rows.unpad(self._without_padded_columns().max(2).values)

    def any(self) -> Tensor:
        """[T]: whether each row word has a true value among the real columns."""
        return self.rows.unpad((self.values & self.columns.mask[:, None]).any(2)).values

    def softmax(self) -> "Grid":
        """Normalised over the real columns."""
        return self.like(self._without_padded_columns().softmax(2))

    def _without_padded_columns(self) -> Tensor:
        return at_least_float32(self.values).masked_fill(~self.columns.mask[:, None], -torch.inf)


def without_shared_words(batch: Batch) -> Batch:
    """Each pair with the words that both of its texts have deleted from both."""
    first, second = batch.sides
    same = Grid.same_word(first, second)
    return replace(batch, text=first.keep(~same.any()), pair=second.keep(~same.T.any()))
