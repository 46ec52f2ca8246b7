"""Sums over bags of a large, narrow table's rows, in which a row of -1 adds nothing, and their sparse gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.ops.compiled.launch import flat, kernel, launch
from lightning_text.ops.compiled.vectors import lanes, load, ones_in, prefetch, store

_AHEAD = 24  # The rows lie anywhere in memory, so each is asked for this many entries before it is needed.


@kernel
def _sums(first: int, step: int, tasks: int, table: Any, index: Any, bounds: Any, out: Any) -> None:
    width = len(out) // tasks
    for bag in range(first, tasks, step):
        for j in range(0, width, lanes(out)):
            total = load(out, 0, 0)
            for entry in range(bounds[bag], bounds[bag + 1]):
                prefetch(table, index[min(entry + _AHEAD, len(index) - 1)] * width + j)
                if index[entry] >= 0:
                    total += load(table, index[entry] * width + j, width - j)
            store(out, bag * width + j, width - j, total)


@kernel
def _distinct(index: Any, count: int) -> tuple[Any, Any]:
    """The distinct rows in order, and each entry's place among them. A bit for each row stays in the cache."""
    bits = np.zeros(count // 64 + 1, np.int64)
    for row in index:
        bits[max(row, 0) >> 6] |= (row >= 0) << (row & 63)
    earlier, total = np.empty_like(bits), 0
    for word in range(len(bits)):
        earlier[word] = total
        total += ones_in(bits[word])
    rows, places = np.empty(total + 1, np.int64), np.empty_like(index)
    for entry, row in enumerate(index):
        word = max(row, 0) >> 6
        places[entry] = earlier[word] + ones_in(bits[word] & ~(-1 << (row & 63))) if row >= 0 else total
        rows[places[entry]] = row
    return rows[:total], places


@kernel
def _gradients(first: int, step: int, tasks: int, gradient: Any, bounds: Any, places: Any, out: Any) -> None:
    """A task is a row of `out`, and each thread has a range of them."""
    width, low, high = len(out) // tasks, tasks * first // step, tasks * (first + 1) // step
    for bag in range(len(bounds) - 1):
        for j in range(0, width, lanes(out)):
            slope = load(gradient, bag * width + j, width - j)
            for entry in range(bounds[bag], bounds[bag + 1]):
                prefetch(out, places[min(entry + _AHEAD, len(places) - 1)] * width + j)
                if low <= places[entry] < high:
                    at = places[entry] * width + j
                    store(out, at, width - j, load(out, at, width - j) + slope)


def bag_sums(table: Tensor, index: np.ndarray, bounds: np.ndarray) -> Tensor:
    out = table.new_empty(len(bounds) - 1, table.shape[1])
    launch(_sums, len(out), len(index) * table.shape[1] // 2, table, index, bounds, out)
    return out


def bag_gradients(gradient: Tensor, index: np.ndarray, bounds: np.ndarray, count: int) -> tuple[Tensor, Tensor]:
    """The rows of a table of `count` that some bags hold, in order, and the sum of those bags' gradients for each."""
    rows, places = _distinct(index, count)
    sums = gradient.new_zeros(len(rows), gradient.shape[1])
    if len(rows):
        launch(
            _gradients, len(rows), len(index) * sums.shape[1] // 16, flat(gradient.contiguous()), bounds, places, sums
        )
    return torch.from_numpy(rows), sums
