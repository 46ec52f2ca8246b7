"""A batch of long pairs, worked through a piece at a time, with the gradients of the whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.ops.batch import Batch
from lightning_text.tasks.base import Task
from lightning_text.text.lexicon import Indices


def cut(batch: Batch, most_tokens: float, most_cells: float, contests: bool = True) -> list[Batch]:
    """Runs of rows within both limits, as far as single rows allow. An ordinary batch is its own only piece.

    With `contests`, each wrong answer stays with its correct one, which may therefore be in several pieces.
    """
    if batch.pair is None:
        return [batch]
    first, second = batch.text.sizes, batch.pair.sizes

    def fits(rows: Any) -> bool:
        a, b = first[rows], second[rows]
        return bool(a.sum() + b.sum() <= most_tokens and len(a) * int(a.max()) * int(b.max()) <= most_cells)

    if fits(slice(None)):
        return [batch]
    sizes = batch.contests if contests else None
    heads: Indices = np.arange(len(batch)) if sizes is None else np.repeat(np.cumsum(sizes) - sizes, sizes)
    runs: list[list[int]] = [[]]
    for row, head in enumerate(heads.tolist()):
        if sizes is not None and row == head:
            continue
        longer = sorted({*runs[-1], head, row})
        if runs[-1] and not fits(longer):
            runs.append(sorted({head, row}))
        else:
            runs[-1] = longer
    pieces = [batch.select(np.array(rows)) for rows in runs]
    if sizes is None:
        return pieces
    return [replace(piece, contests=np.unique(heads[rows], return_counts=True)[1]) for piece, rows in zip(pieces, runs)]


def loss_weight(task: Task, batch: Batch) -> Tensor | int:
    """What the task's mean loss over this batch is divided by."""
    if batch.contests is not None:
        return len(batch) - len(batch.contests)
    weights = getattr(getattr(task, "pointwise", task), "weights", None)
    if weights is None or batch.labels is None or batch.labels.dim() > 1:
        return len(batch)
    return weights[batch.labels].sum()


def joint_loss(
    loss: Callable[[Batch], Tensor], task: Task, pieces: Sequence[Batch], weights: Sequence[Tensor], scale: float = 1.0
) -> Tensor:
    """The loss of all the pieces, each of which is differentiated and freed before the next begins.

    To the caller it is one loss with one backward pass, as DDP and accumulation expect. `scale` is fp16's loss scale.
    """
    shares = [loss_weight(task, piece) for piece in pieces]
    whole = sum(shares)
    values: list[Tensor] = []
    sums: list[Tensor | None] = [None] * len(weights)
    for piece, share in zip(pieces, shares):
        # A copy, so that the tensors that the piece makes and keeps go with it
        value = loss(replace(piece, text=replace(piece.text), pair=replace(piece.sides[1]))) * share / whole
        with torch.autocast(value.device.type, enabled=False):
            gradients = torch.autograd.grad(value * scale, weights, allow_unused=True)
        sums = [new if old is None else old if new is None else old + new for old, new in zip(sums, gradients)]
        values.append(value.detach())
        del value, gradients
    used = [(weight, gradient) for weight, gradient in zip(weights, sums) if gradient is not None]
    return _Differentiated.apply(torch.stack(values).sum(), scale, [g for _, g in used], *(w for w, _ in used))


class _Differentiated(torch.autograd.Function):
    """A value whose gradients are known already."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, scale: float, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.scale, ctx.gradients = scale, gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *(gradient * (outer / ctx.scale) for gradient in ctx.gradients)
