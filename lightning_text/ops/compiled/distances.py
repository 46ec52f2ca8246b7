"""The closeness of each word of a first text to each word of its second, with no padded copies of their vectors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.compiled.launch import flat, indices, kernel, launch
from lightning_text.ops.compiled.vectors import lanes, load, store, total
from lightning_text.ops.ragged import Layout


@kernel
def _forward(
    first: int,
    step: int,
    tasks: int,
    shape: Any,
    starts: Any,
    sizes: Any,
    index: Any,
    table: Any,
    least: float,
    out: Any,
) -> None:
    rows, columns, width = shape
    for pair in range(first, tasks, step):
        for i in range(sizes[pair]):
            for j in range(sizes[tasks + pair]):
                x, y = index[starts[pair] + i] * width, index[starts[tasks + pair] + j] * width
                squares = load(table, 0, 0)
                for k in range(0, width, lanes(table)):
                    gap = load(table, x + k, width - k) - load(table, y + k, width - k)
                    squares += gap * gap
                square = total(squares)
                out[(pair * rows + i) * columns + j] = 1 / (1 + np.sqrt(least if square < least else square))


@kernel
def _backward(shape: Any, starts: Any, sizes: Any, index: Any, table: Any, slopes: Any, d_table: Any) -> None:
    rows, columns, width = shape
    pairs = len(sizes) // 2
    for pair in range(pairs):
        for i in range(sizes[pair]):
            for j in range(sizes[pairs + pair]):
                x, y = index[starts[pair] + i] * width, index[starts[pairs + pair] + j] * width
                slope = slopes[(pair * rows + i) * columns + j]
                for k in range(0, width, lanes(table)):
                    n = width - k
                    pull = slope * (load(table, x + k, n) - load(table, y + k, n))
                    store(d_table, x + k, n, load(d_table, x + k, n) + pull)
                    store(d_table, y + k, n, load(d_table, y + k, n) - pull)


class Closeness(torch.autograd.Function):
    """[B, M, N], and 0 at padding. `layout` has all the first texts and then all the second ones."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor, layout: Layout, least_square: float) -> Tensor:
        rows, columns = layout.cached(Layout.halves)
        out, shape = (
            table.new_zeros(len(rows), rows.longest, columns.longest),
            (rows.longest, columns.longest, table.shape[1]),
        )
        ctx.plan, ctx.least = (shape, indices(layout.starts), indices(layout.sizes), indices(index)), least_square
        launch(_forward, len(rows), out.numel() * shape[2] // 16, *ctx.plan, table, least_square, out)
        ctx.save_for_backward(table, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        table, out = ctx.saved_tensors
        distances, d_table = 1 / out - 1, torch.zeros_like(table)
        slopes = (-gradient * out.square() / distances).masked_fill_(distances < 1.01 * ctx.least**0.5, 0)
        _backward(*ctx.plan, flat(table), flat(slopes.contiguous()), flat(d_table))
        return d_table, None, None, None
