"""Where the items of variable-length rows lie, and the indices that follow from that."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lightning_text.ops.kernels import to_device
from lightning_text.ops.tracing import exporting
from lightning_text.text.tokens import spans

if TYPE_CHECKING:
    from lightning_text.ops.ragged import Ragged

Plan = TypeVar("Plan")
Host = Any  # A numpy array; in an export, a tensor of the graph. Arithmetic and indexing suit both.


class Layout:
    """How T flat items fall into B rows, none empty. Derived indices are made once and shared by all layers."""

    def __new__(cls, sizes: ArrayLike = (), device: torch.device | str = "cpu") -> Self:
        return object.__new__(TracedLayout if exporting() else cls)  # type: ignore[return-value]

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

    def tensor(self, array: Host, dtype: torch.dtype | None = None) -> Tensor:
        """A host array on this layout's device. Give floats a `dtype`."""
        return to_device(array, self.device, dtype)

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
        return self.tensor(self.repeat(np.arange(len(self))))

    @cached_property
    def positions(self) -> Tensor:  # [T], each item's place in its row
        return self.tensor(self.spans(np.zeros_like(self.sizes)))

    @cached_property
    def mask(self) -> Tensor:  # [B, L], True at real items
        return self.tensor(np.arange(self.longest) < self.sizes[:, None])

    @cached_property
    def slots(self) -> Tensor:  # [T], each item's place in the flattened [B, L] grid
        return self.tensor(self.spans(np.arange(len(self)) * self.longest))

    @property
    def mask_if_padded(self) -> Tensor | None:
        """`mask`, or None if all rows are as long, since attention is quicker without one."""
        return None if self.total == len(self) * self.longest else self.mask

    def same_rows(self, other: "Layout") -> bool:
        return self is other or (len(self) == len(other) and bool((self.sizes == other.sizes).all()))

    def repeat(self, per_row: Host) -> Host:
        """[B] to [T] on the host: each row's value at all of its items."""
        return np.repeat(per_row, self.sizes)

    def spans(self, starts: Host) -> Host:
        """[B] to [T] on the host: each row's items, numbered from its start."""
        return spans(starts, self.sizes)

    def halves(self) -> tuple["Layout", "Layout"]:
        half = len(self) // 2
        return Layout(self.sizes[:half], self.device), Layout(self.sizes[half:], self.device)

    def stack(self, others: Sequence["Layout"]) -> "Layout":
        """These rows followed by the others'."""
        return Layout(np.concatenate([self.sizes, *(other.sizes for other in others)]), self.device)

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
        from lightning_text.ops.ragged import Ragged

        return Ragged(padded.flatten(0, 1).index_select(0, self.slots), self)


class TracedLayout(Layout):
    """A layout in an export. Its sizes are a tensor, so that the graph computes every index from its own input."""

    sizes: Any

    def __init__(self, sizes: Any, device: torch.device | str = "cpu") -> None:
        self.sizes = sizes if isinstance(sizes, Tensor) else torch.tensor(sizes)
        self.device, self._cache = torch.device(device), {}

    @cached_property
    def starts(self) -> Any:
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def total(self) -> Any:
        return self.sizes.sum()

    @cached_property
    def longest(self) -> Any:
        return self.sizes.max()

    @cached_property
    def rows(self) -> Tensor:
        return self._cells[0]

    @cached_property
    def positions(self) -> Tensor:
        return self._cells[1]

    @cached_property
    def mask(self) -> Tensor:
        return self._steps < self.sizes.unsqueeze(1)

    @property
    def mask_if_padded(self) -> Tensor:
        return self.mask

    @cached_property
    def slots(self) -> Tensor:
        return self.rows * self.longest + self.positions

    @cached_property
    def grid(self) -> Tensor:
        """[B, L]: the item in each cell. A short row repeats its last one."""
        return torch.minimum(self._steps, (self.sizes - 1).unsqueeze(1)) + self.starts.unsqueeze(1)

    @cached_property
    def filled_grid(self) -> Tensor:
        """[B, L]: the item in each cell, and T in the padding."""
        return torch.where(self.mask, self._steps + self.starts.unsqueeze(1), self.total)

    @cached_property
    def _steps(self) -> Tensor:
        return torch.arange(self.longest)

    @cached_property
    def _cells(self) -> Tensor:
        return self.mask.nonzero().t()

    def repeat(self, per_row: Host) -> Host:
        return per_row[self.rows]

    def spans(self, starts: Host) -> Host:
        return starts[self.rows] + self.positions

    def select(self, rows: Any) -> tuple[Layout, Tensor]:
        layout = Layout(self.sizes[rows])
        return layout, layout.spans(self.starts[rows])

    def stack(self, others: Sequence[Layout]) -> Layout:
        return Layout(torch.cat([self.sizes, *(other.lengths for other in others)]))

    def pad(self, values: Tensor, fill: float = 0) -> Tensor:
        return torch.cat([values, torch.full_like(values[:1], fill)])[self.filled_grid]
