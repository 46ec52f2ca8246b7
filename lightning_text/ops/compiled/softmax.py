"""Cross-entropy over a large vocabulary, with no float32 copy of the logits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.compiled.launch import kernel, launch
from lightning_text.ops.compiled.vectors import exp, lanes, load, store, where_greater


@kernel
def _log_sums(first: int, step: int, tasks: int, logits: Any, width: int, out: Any) -> None:
    line = np.empty(lanes(out), out.dtype)
    for row in range(first, tasks, step):
        line[:] = -np.inf
        for j in range(0, width, lanes(out)):
            x, best = load(logits, row * width + j, width - j), load(line, 0, len(line))
            store(line, 0, width - j, where_greater(x, best, x, best))
        top = line.max()
        line[:] = 0
        for j in range(0, width, lanes(out)):
            store(line, 0, width - j, load(line, 0, len(line)) + exp(load(logits, row * width + j, width - j) - top))
        out[row] = top + np.log(line.sum())


@kernel
def _slopes(first: int, step: int, tasks: int, logits: Any, log_sums: Any, targets: Any, scales: Any, out: Any) -> None:
    width, line = len(logits) // tasks, np.empty(lanes(log_sums), log_sums.dtype)
    for row in range(first, tasks, step):
        for j in range(0, width, lanes(out)):
            at, n = row * width + j, width - j
            slopes = exp(load(logits, at, n) - log_sums[row])
            if j <= targets[row] < j + lanes(out):
                store(line, 0, len(line), slopes)
                line[targets[row] - j] -= 1
                slopes = load(line, 0, len(line))
            store(out, at, n, scales[row] * slopes)


class CrossEntropy(torch.autograd.Function):
    """Each row's loss [N], from contiguous logits [N, K] and targets [N]."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        log_sums = logits.new_empty(len(logits), dtype=torch.promote_types(logits.dtype, torch.float32))
        launch(_log_sums, len(logits), logits.numel(), logits, logits.shape[1], log_sums)
        ctx.save_for_backward(logits, log_sums, targets)
        return log_sums - logits.gather(1, targets[:, None])[:, 0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, log_sums, targets = ctx.saved_tensors
        slopes = torch.empty_like(logits)
        launch(_slopes, len(logits), logits.numel(), logits, log_sums, targets, gradient.contiguous(), slopes)
        return slopes, None
