"""One window slid along each channel of a text, and the largest result at each token."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.compiled.launch import flat, indices, kernel, launch
from lightning_text.ops.compiled.vectors import lanes, load, store
from lightning_text.ops.ragged import Layout

_TOGETHER = 4  # Tokens whose sums grow side by side, since one sum would wait for itself


@kernel
def _forward(
    first: int, step: int, tasks: int, starts: Any, sizes: Any, values: Any, window: Any, bias: Any, out: Any, best: Any
) -> None:
    channels, radius = len(bias), len(window) // 2
    sums, taps = np.empty(_TOGETHER * channels, out.dtype), np.zeros(len(window) + 2 * _TOGETHER, out.dtype)
    taps[_TOGETHER:-_TOGETHER] = window
    for text in range(first, tasks, step):
        start, size = starts[text], sizes[text]
        for token in range(0, size, _TOGETHER):
            for j in range(0, channels, lanes(out)):
                n = channels - j
                a = b = c = d = load(bias, j, n)
                for other in range(max(token - radius, 0), min(token + radius + _TOGETHER, size)):
                    x, tap = load(values, (start + other) * channels + j, n), np.uint64(other - token + radius + 1)
                    a, b = a + taps[tap + np.uint64(3)] * x, b + taps[tap + np.uint64(2)] * x
                    c, d = c + taps[tap + np.uint64(1)] * x, d + taps[tap] * x
                store(sums, j, n, a)
                store(sums, channels + j, n, b)
                store(sums, 2 * channels + j, n, c)
                store(sums, 3 * channels + j, n, d)
            for own in range(min(_TOGETHER, size - token)):
                winner = np.argmax(sums[own * channels : (own + 1) * channels])
                best[start + token + own], out[start + token + own] = winner, sums[own * channels + winner]


@kernel
def _backward(
    starts: Any,
    sizes: Any,
    values: Any,
    window: Any,
    best: Any,
    gradient: Any,
    d_values: Any,
    d_window: Any,
    d_bias: Any,
) -> None:
    channels, radius = len(d_bias), len(window) // 2
    for text in range(len(sizes)):
        for token in range(starts[text], starts[text] + sizes[text]):
            slope = gradient[token]
            if slope != 0:
                d_bias[best[token]] += slope
                for other in range(
                    max(token - radius, starts[text]), min(token + radius + 1, starts[text] + sizes[text])
                ):
                    at, tap = np.uint64(other * channels + best[token]), np.uint64(other - token + radius)
                    d_values[at] += slope * window[tap]
                    d_window[tap] += slope * values[at]


class StrongestChannel(torch.autograd.Function):
    """[T], from values [T, K], a window of odd width and a bias [K]. Only the winning channel has a gradient."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, window: Tensor, bias: Tensor, layout: Layout) -> Tensor:
        out, best = values.new_empty(len(values)), np.empty(len(values), np.int64)
        ctx.rows, ctx.best = (indices(layout.starts), indices(layout.sizes)), best
        launch(_forward, len(layout), values.numel() * len(window) // 16, *ctx.rows, values, window, bias, out, best)
        ctx.save_for_backward(values, window, bias)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, window, _ = ctx.saved_tensors
        found = [torch.zeros_like(tensor) for tensor in ctx.saved_tensors]
        _backward(*map(flat, (*ctx.rows, values, window, ctx.best, gradient.contiguous(), *found)))
        return *found, None
