"""Sums over bags of a large, narrow table's rows, with a gradient for those rows alone."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from lightning_text.ops.kernels import use_tuned
from lightning_text.ops.segments import bag_sums
from lightning_text.text.lexicon import Indices


def sum_bags(table: nn.Embedding, rows: Indices, sizes: Indices) -> Tensor:
    """[bags, width]. `rows` come in bags of these sizes, which may be 0. A row of -1 adds nothing."""
    missing = np.flatnonzero(rows < 0)
    offsets = np.cumsum(sizes) - sizes
    if len(missing):
        rows, offsets = np.delete(rows, missing), offsets - np.searchsorted(missing, offsets)
    weight = table.weight
    index, starts = (torch.from_numpy(array).to(weight.device) for array in (rows, offsets))
    if table.sparse and use_tuned(weight):
        return _SparseBags.apply(weight, index, starts)
    return F.embedding_bag(index, weight, starts, mode="sum", sparse=table.sparse)


class _SparseBags(torch.autograd.Function):
    """Torch's sparse gradient has an entry per use of a row, and merging those costs more than the rest of a step."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, index: Tensor, offsets: Tensor) -> Tensor:
        ctx.shape = weight.shape
        ctx.save_for_backward(index, offsets)
        return bag_sums(weight, index, offsets)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        index, offsets = (tensor.numpy() for tensor in ctx.saved_tensors)
        # A row and its bag in one integer: numpy vectorises a plain sort, and the narrower the faster.
        shift = (len(offsets) - 1).bit_length()
        kind = np.uint32 if ctx.shape[0] << shift < 2**32 else np.uint64
        uses = index.astype(kind) << shift
        uses |= np.repeat(np.arange(len(offsets), dtype=kind), np.diff(offsets, append=len(index)))
        uses.sort()
        rows, bags = uses >> shift, (uses & (1 << shift) - 1).astype(np.int64)
        is_first = np.ones(len(rows), dtype=bool)
        np.not_equal(rows[1:], rows[:-1], out=is_first[1:])
        firsts = np.flatnonzero(is_first)
        sums = bag_sums(gradient, torch.from_numpy(bags), torch.from_numpy(firsts))
        touched = torch.from_numpy(rows.take(firsts).astype(np.int64))[None]
        return torch.sparse_coo_tensor(touched, sums, ctx.shape, is_coalesced=True, check_invariants=False), None, None
