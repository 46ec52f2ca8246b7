"""Gathering a table's rows with dropout, and adding rows up by their index."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.compiled.launch import flat, indices, kernel, launch
from lightning_text.ops.compiled.vectors import lanes, load, store, survivors, total

_CHUNK = 2**14  # The values in one task of a dropout without rows
_ONE_TASK_EVERY = 64  # Rows of a table, where several items may add to one


@kernel
def _drop(first: int, step: int, tasks: int, values: Any, index: Any, width: int, out: Any, mask: Any) -> None:
    seed, dropped = mask
    scale = 2**32 / (2**32 - dropped)
    rows = max(_CHUNK // width, 1)
    for task in range(first, tasks, step):
        for row in range(task * rows, min((task + 1) * rows, -(-len(out) // width))):
            at, size = (index[row] if len(index) else row) * width, min(width, len(out) - row * width)
            for j in range(0, size, lanes(out)):
                value = load(values, at + j, size - j) * scale
                store(out, row * width + j, size - j, value * survivors(value, row * width + j, seed, dropped))


@kernel
def _add_rows(first: int, step: int, tasks: int, values: Any, index: Any, width: int, out: Any, mask: Any) -> None:
    seed, dropped = mask
    scale = 2**32 / (2**32 - dropped)
    for row in range(len(index)):
        if index[row] // _ONE_TASK_EVERY % step == first:
            for j in range(0, width, lanes(out)):
                at, value = index[row] * width + j, load(values, row * width + j, width - j)
                if dropped:
                    value *= survivors(value, row * width + j, seed, dropped) * scale
                store(out, at, width - j, load(out, at, width - j) + value)


def sum_rows(values: Tensor, index: np.ndarray, count: int, mask: tuple[int, int] = (0, 0)) -> Tensor:
    """[count, F], in at least float32: row k is the sum of the rows of `values` whose index is k."""
    out = values.new_zeros(count, values.shape[1], dtype=torch.promote_types(values.dtype, torch.float32))
    launch(_add_rows, -(-count // _ONE_TASK_EVERY), values.numel(), values, index, values.shape[1], out, mask)
    return out


def _dropped(values: Tensor, index: np.ndarray, mask: tuple[int, int]) -> Tensor:
    out = values.new_empty((len(index), values.shape[1]) if len(index) else values.shape)
    width = values.shape[1] if len(index) else _CHUNK
    tasks = -(-out.numel() // (max(_CHUNK // width, 1) * width))
    launch(_drop, tasks, out.numel() // 2, values.contiguous(), index, width, out, mask)
    return out


class Dropped(torch.autograd.Function):
    """Dropout of `values`, or with an index of its rows `values[index]`. The mask is made again, not kept.

    `mask` is a seed, and how many of 2^32 values to drop.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, index: Tensor | None, mask: tuple[int, int]) -> Tensor:
        ctx.index, ctx.mask, ctx.count = indices(np.zeros(0) if index is None else index), mask, len(values)
        return _dropped(values, ctx.index, mask)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if len(ctx.index):
            return sum_rows(gradient.contiguous(), ctx.index, ctx.count, ctx.mask), None, None
        return _dropped(gradient, ctx.index, ctx.mask), None, None


@kernel
def _into_runs(
    gradient: Any, runs: Any, index: Any, weights: Any, width: int, table: Any, d_table: Any, d_weights: Any
) -> None:
    for item in range(len(index)):
        source, row, weight = runs[item] * width, index[item] * width, weights[item] if len(weights) else 1
        products = load(gradient, 0, 0)
        for j in range(0, width, lanes(gradient)):
            slope = load(gradient, source + j, width - j)
            if len(d_table):
                store(d_table, row + j, width - j, load(d_table, row + j, width - j) + weight * slope)
            if len(d_weights):
                products += slope * load(table, row + j, width - j)
        if len(d_weights):
            d_weights[item] = total(products)


def run_gradients(
    gradient: Tensor, runs: Tensor, index: Tensor, weights: Tensor | None, table: Tensor | None, count: int
) -> tuple[Tensor | None, Tensor | None]:
    """Of `sum_runs`: that of a table of `count` rows unless that is 0, and that of the weights if given the table."""
    nothing, width = gradient.new_empty(0), gradient.shape[1]
    d_table, d_weights = gradient.new_zeros(count, width), gradient.new_empty(0 if table is None else len(index))
    scales, rows = (nothing if each is None else each.contiguous() for each in (weights, table))
    _into_runs(
        flat(gradient.contiguous()),
        indices(runs),
        indices(index),
        *map(flat, (scales, width, rows, d_table, d_weights)),
    )
    return d_table if count else None, None if table is None else d_weights
