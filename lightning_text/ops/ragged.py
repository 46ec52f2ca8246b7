"""Variable-length rows as flat values plus lengths, so that padding costs nothing and cannot leak."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from lightning_text.ops.dropout import dropout
from lightning_text.ops.itemwise import Itemwise, refuse_axes
from lightning_text.ops.kernels import use_tuned
from lightning_text.ops.layout import Host, TracedLayout
from lightning_text.ops.layout import Layout as Layout
from lightning_text.ops.segments import best_in_runs, sum_runs
from lightning_text.text.tokens import spans as spans


class Ragged(Itemwise):
    """Values [T, ...] in the rows of a `Layout`. Item-wise layers, such as `nn.Linear`, take it as it is."""

    def __init__(self, values: Tensor, layout: Layout) -> None:
        self._values = values
        self.layout = layout

    def __len__(self) -> int:
        return len(self.layout)

    @property
    def values(self) -> Tensor:
        return self._values

    def source(self) -> tuple[Tensor, Tensor]:
        """The smallest table at hand and an index [T] into it that give `values`."""
        return self.values, torch.arange(self.layout.total, device=self.layout.device)

    def like(self, values: Tensor) -> "Ragged":
        return Ragged(values, self.layout)

    def regroup(self, layout: Layout) -> "Ragged":
        """The same items in other rows, such as a document's words by sentence."""
        return Ragged(self.values, layout)

    def map(self, function: Callable[[Tensor], Tensor]) -> "Ragged":
        """Apply a deterministic function of one item, such as a `Linear`. For dropout use `dropout`."""
        return self.like(function(self.values))

    def dropout(self, p: float, training: bool) -> "Ragged":
        return self.like(dropout(self.values, p)) if training and p else self

    def select(self, rows: ArrayLike) -> "Ragged":
        layout, items = self.layout.select(rows)
        return Ragged(self.values.index_select(0, items), layout)

    def halves(self) -> tuple["Ragged", "Ragged"]:
        """Undo `stack` for two parts with as many rows each: the two sides of a pair."""
        first, second = self.layout.cached(Layout.halves)
        left, right = self.values.split([first.total, second.total])
        return Ragged(left, first), Ragged(right, second)

    def padded(self, fill: float = 0) -> Tensor:  # [B, L, ...]
        return self.layout.pad(self.values, fill)

    def spread(self, per_row: Tensor) -> Tensor:
        """[B, ...] to [T, ...]: each row's value at all of its items."""
        return per_row.index_select(0, self.layout.rows)

    def first(self) -> Tensor:
        return self._take(self.layout.offsets)

    def last(self) -> Tensor:
        return self._take(self.layout.offsets + self.layout.lengths - 1)

    def sum(self, weights: Tensor | None = None, **axes: Any) -> Tensor:
        """[B, ...]; `weights` [T] scale the items."""
        refuse_axes("sum", *[weights] * isinstance(weights, int), **axes)
        if isinstance(self.layout, TracedLayout):
            scaled = self.values if weights is None else self.values * weights.view(-1, *[1] * (self.values.dim() - 1))
            return self.layout.pad(at_least_float32(scaled)).sum(1)
        table, index = self.source()
        flat = at_least_float32(table).reshape(len(table), -1)
        weights = None if weights is None else weights.reshape(-1).to(flat.dtype)
        total = sum_runs(flat, index, self.layout.offsets, self.layout.rows, weights)
        return total if table.dim() == 2 else total.view(len(self), *table.shape[1:])

    def mean(self, *axes: Any, **named: Any) -> Tensor:
        refuse_axes("mean", *axes, **named)
        total = self.sum()
        return total / self.layout.lengths.view(-1, *[1] * (total.dim() - 1))

    def max(self, *axes: Any, **named: Any) -> Tensor:
        """[B, ...]. Among equal values the first gets the gradient."""
        refuse_axes("max", *axes, **named)
        if isinstance(self.layout, TracedLayout):
            return self._take(self.layout.grid).amax(1)
        table, index = self.source()
        starts = self.layout.offsets.view(-1, *[1] * (table.dim() - 1))
        best = self.argmax() + starts
        return table.gather(0, index.index_select(0, best.flatten()).view_as(best))

    def argmax(self) -> Tensor:
        """[B, ...]: the position in its row of each maximum."""
        table, index = self.source()
        if not use_tuned(table):
            return self.layout.pad(self.values.detach(), -torch.inf).argmax(1)
        flat = table.detach().reshape(len(table), -1)
        _, best = best_in_runs(self.layout.sizes, flat.shape[1], lambda items: flat.index_select(0, index.take(items)))
        return best.view(len(self), *table.shape[1:])

    def softmax(self) -> Tensor:
        """[T, ...]: normalised within each row."""
        if isinstance(self.layout, TracedLayout):
            return self.layout.unpad(self.padded(-torch.inf).softmax(1)).values
        scores, rows = at_least_float32(self.values), self.layout.rows
        zeros = scores.new_zeros(len(self), *scores.shape[1:])
        targets = rows.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
        top = zeros.scatter_reduce(0, targets, scores.detach(), "amax", include_self=False)
        powers = (scores - self.spread(top)).exp()
        return powers / self.spread(zeros.index_add(0, rows, powers))

    def _take(self, items: Tensor) -> Tensor:
        return rows_at(self.values, items)


class Lookup(Ragged):
    """Rows of a small table, gathered only when needed, so that `map` runs once per distinct token."""

    def __init__(self, table: Tensor, index: Tensor, layout: Layout) -> None:
        self.table = table  # [distinct, ...]
        self.index = index  # [T]
        self.layout = layout
        self._gathered: dict[bool, Tensor] = {}

    @property
    def values(self) -> Tensor:
        tracked = torch.is_grad_enabled()  # Values gathered under `no_grad` would cut the table off from its gradient.
        if tracked not in self._gathered:
            self._gathered[tracked] = self.table.index_select(0, self.index)
        return self._gathered[tracked]

    def source(self) -> tuple[Tensor, Tensor]:
        smaller = isinstance(self.layout, TracedLayout) or len(self.table) <= len(self.index)
        return (self.table, self.index) if smaller else super().source()

    def regroup(self, layout: Layout) -> "Lookup":
        return Lookup(self.table, self.index, layout)

    def map(self, function: Callable[[Tensor], Tensor]) -> "Lookup":
        return Lookup(function(self.table), self.index, self.layout)

    def dropout(self, p: float, training: bool) -> Ragged:
        return self.like(dropout(self.table, p, index=self.index)) if training and p else self

    def select(self, rows: ArrayLike) -> "Lookup":
        layout, items = self.layout.select(rows)
        return Lookup(self.table, self.index.index_select(0, items), layout)

    def _take(self, items: Tensor) -> Tensor:
        return rows_at(self.table, rows_at(self.index, items))


class Words(Lookup):
    """A lookup that knows its table to be the rows `ids`, sorted, of the vocabulary's `weight` and of any after it."""

    def __init__(self, table: Tensor, index: Tensor, layout: Layout, ids: Host, weight: Tensor) -> None:
        super().__init__(table, index, layout)
        self.ids, self.weight = ids, weight


def rows_at(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`. The gradient of `index_select` is much the quicker."""
    return table.index_select(0, index) if index.dim() == 1 else table[index]


def join(parts: Sequence[Ragged]) -> Ragged:
    """Concatenate the features of the same items."""
    return parts[0].like(torch.cat([part.values for part in parts], -1))


def stack(parts: Sequence[Ragged]) -> Ragged:
    """Concatenate rows."""
    layout = parts[0].layout.stack([part.layout for part in parts[1:]])
    return Ragged(torch.cat([part.values for part in parts]), layout)


def at_least_float32(values: Tensor) -> Tensor:
    """Sums, softmaxes and losses stay in full precision under mixed-precision training."""
    wide = torch.promote_types(values.dtype, torch.float32)
    return values if values.dtype == wide else values.to(wide)
