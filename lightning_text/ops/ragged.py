"""Variable-length rows as flat values plus lengths, so that padding costs nothing and cannot leak."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lightning_text.ops.dropout import dropout
from lightning_text.ops.segments import best_in_runs, sum_runs
from lightning_text.text.tokens import spans

Plan = TypeVar("Plan")


class Layout:
    """How T flat items fall into B rows, none empty. Derived indices are made once and shared by all layers."""

    def __init__(self, sizes: ArrayLike, device: torch.device | str = "cpu") -> None:
        self.sizes: NDArray[np.int64] = np.asarray(sizes, dtype=np.int64)  # On the host: shapes need no GPU sync.
        self.device = torch.device(device)
        self._cache: dict[tuple[Hashable, ...], Any] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def cached(self, make: Callable[..., Plan], *arguments: Hashable) -> Plan:
        """`make(self, *arguments)`, computed once: for the index plans of layers."""
        key = (make, *arguments)
        if key not in self._cache:
            self._cache[key] = make(self, *arguments)
        return self._cache[key]

    def tensor(self, array: NDArray) -> Tensor:
        with torch.inference_mode(False):  # A cached index may later be saved for a backward pass.
            host = torch.from_numpy(np.ascontiguousarray(array))
            if self.device.type == "cuda":  # From pinned memory the copy does not wait for the GPU.
                return host.pin_memory().to(self.device, non_blocking=True)
            return host.to(self.device)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def total(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def longest(self) -> int:
        return int(self.sizes.max())

    @cached_property
    def lengths(self) -> Tensor:  # [B]
        return self.tensor(self.sizes)

    @cached_property
    def offsets(self) -> Tensor:  # [B]
        return self.tensor(self.starts)

    @cached_property
    def rows(self) -> Tensor:  # [T], the row of each item
        return self.tensor(np.repeat(np.arange(len(self)), self.sizes))

    @cached_property
    def positions(self) -> Tensor:  # [T], each item's place in its row
        return self.tensor(spans(np.zeros_like(self.sizes), self.sizes))

    @cached_property
    def mask(self) -> Tensor:  # [B, L], True at real items
        return self.tensor(np.arange(self.longest) < self.sizes[:, None])

    @cached_property
    def slots(self) -> Tensor:  # [T], each item's place in the flattened [B, L] grid
        return self.tensor(spans(np.arange(len(self)) * self.longest, self.sizes))

    def select(self, rows: ArrayLike) -> tuple["Layout", Tensor]:
        """The layout of the given rows, and where their items lie in this one."""
        index = np.asarray(rows, dtype=np.int64)
        return Layout(self.sizes[index], self.device), self.tensor(spans(self.starts[index], self.sizes[index]))

    def pad(self, values: Tensor, fill: float = 0) -> Tensor:
        """[T, ...] to [B, L, ...]."""
        grid = values.new_full((len(self) * self.longest, *values.shape[1:]), fill)
        return grid.index_copy_(0, self.slots, values).unflatten(0, (len(self), self.longest))

    def unpad(self, padded: Tensor) -> "Ragged":
        """[B, L, ...] to its real items."""
        return Ragged(padded.flatten(0, 1).index_select(0, self.slots), self)


class Ragged:
    """Values [T, ...] in the rows of a `Layout`."""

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
        first, second = (Layout(sizes, self.layout.device) for sizes in np.split(self.layout.sizes, 2))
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

    def sum(self, weights: Tensor | None = None) -> Tensor:
        """[B, ...]; `weights` [T] scale the items."""
        table, index = self.source()
        flat = at_least_float32(table).reshape(len(table), -1)
        weights = None if weights is None else weights.reshape(-1).to(flat.dtype)
        total = sum_runs(flat, index, self.layout.offsets, self.layout.rows, weights)
        return total if table.dim() == 2 else total.view(len(self), *table.shape[1:])

    def mean(self) -> Tensor:
        total = self.sum()
        return total / self.layout.lengths.view(-1, *[1] * (total.dim() - 1))

    def max(self) -> Tensor:
        """[B, ...]. Among equal values the first gets the gradient."""
        table, index = self.source()
        starts = self.layout.offsets.view(-1, *[1] * (table.dim() - 1))
        return table.gather(0, index.take(self.argmax() + starts))

    def argmax(self) -> Tensor:
        """[B, ...]: the position in its row of each maximum."""
        table, index = self.source()
        if not table.is_cpu:
            return self.layout.pad(self.values.detach(), -torch.inf).argmax(1)
        flat = table.detach().reshape(len(table), -1)
        _, best = best_in_runs(self.layout.sizes, flat.shape[1], lambda items: flat.index_select(0, index.take(items)))
        return best.view(len(self), *table.shape[1:])

    def softmax(self) -> Tensor:
        """[T, ...]: normalised within each row."""
        scores, rows = at_least_float32(self.values), self.layout.rows
        zeros = scores.new_zeros(len(self), *scores.shape[1:])
        targets = rows.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
        top = zeros.scatter_reduce(0, targets, scores.detach(), "amax", include_self=False)
        powers = (scores - self.spread(top)).exp()
        return powers / self.spread(zeros.index_add(0, rows, powers))

    def _take(self, items: Tensor) -> Tensor:
        return self.values.index_select(0, items)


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
        return (self.table, self.index) if len(self.table) <= len(self.index) else super().source()

    def regroup(self, layout: Layout) -> "Lookup":
        return Lookup(self.table, self.index, layout)

    def map(self, function: Callable[[Tensor], Tensor]) -> "Lookup":
        return Lookup(function(self.table), self.index, self.layout)

    def select(self, rows: ArrayLike) -> "Lookup":
        layout, items = self.layout.select(rows)
        return Lookup(self.table, self.index.index_select(0, items), layout)

    def _take(self, items: Tensor) -> Tensor:
        return self.table.index_select(0, self.index.index_select(0, items))


def join(parts: Sequence[Ragged]) -> Ragged:
    """Concatenate the features of the same items."""
    return parts[0].like(torch.cat([part.values for part in parts], -1))


def stack(parts: Sequence[Ragged]) -> Ragged:
    """Concatenate rows."""
    layout = Layout(np.concatenate([part.layout.sizes for part in parts]), parts[0].layout.device)
    return Ragged(torch.cat([part.values for part in parts]), layout)


def at_least_float32(values: Tensor) -> Tensor:
    """Sums, softmaxes and losses stay in full precision under mixed-precision training."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
