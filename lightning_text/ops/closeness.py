"""ABCNN's match score, on each path."""

import torch

from lightning_text.ops.grid import Grid
from lightning_text.ops.kernels import use_compiled
from lightning_text.ops.ragged import Layout, Ragged, at_least_float32

SMALLEST_SQUARE = 1e-8  # The square root has no gradient at 0, where any shared word would put it.


def closeness(sides: Ragged) -> Grid:
    rows, columns = sides.layout.cached(Layout.halves)
    table, index = sides.source()
    # The kernel is the more exact for equal words. Scoring must round as bundles and earlier releases do.
    if use_compiled(table) and torch.is_grad_enabled():
        from lightning_text.ops.compiled.distances import Closeness

        table = at_least_float32(table).contiguous()
        return Grid(Closeness.apply(table, index, sides.layout, SMALLEST_SQUARE), rows, columns)
    with torch.autocast(table.device.type, enabled=False):
        # Padding repeats the first item, which is cheaper than filling with zeros, and is masked below.
        table, indices = at_least_float32(table), index.split([rows.total, columns.total])
        slots = [layout.pad(part) for layout, part in zip((rows, columns), indices)]
        x, y = (table.index_select(0, part.flatten()).unflatten(0, part.shape) for part in slots)
        x2, y2 = (table.square().sum(1).index_select(0, part.flatten()).view_as(part) for part in slots)
        squares = torch.baddbmm(x2[:, :, None] + y2[:, None], x, y.mT, alpha=-2)
    grid = Grid((1 + squares.clamp(min=SMALLEST_SQUARE).sqrt()).reciprocal(), rows, columns)
    return grid.like(grid.masked())
