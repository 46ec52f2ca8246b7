"""Tuned convolutions: apply every tap once per distinct token, then add up the results that each window needs."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.kernels import product_dtype, product_rows
from lightning_text.ops.prepared import prepared
from lightning_text.ops.ragged import Layout, Ragged, at_least_float32
from lightning_text.ops.segments import sum_runs
from lightning_text.ops.tracing import exporting
from lightning_text.text.tokens import spans


class Windows:
    """The rows of a layout end to end on one line, with enough zeros between them to keep a window in its row."""

    def __init__(self, layout: Layout, width: int, padding: str) -> None:
        gap = width - 1
        self.left, sizes = {
            "same": (gap // 2, layout.sizes),
            "wide": (gap, layout.sizes + gap),
            "narrow": (0, (layout.sizes - gap).clip(1)),
        }[padding]
        self.width = width
        self.layout = Layout(sizes, layout.device)  # Of the windows.
        if not exporting():
            starts = layout.starts + gap * np.arange(1, len(layout) + 1)
            self.length = layout.total + gap * (len(layout) + 1)
            self.items = layout.tensor(spans(starts, layout.sizes))  # Where on the line each item lies.
            self.firsts = layout.tensor(spans(starts - self.left, sizes))  # Where on the line each window starts.

    def tokens(self, index: Tensor, blank: int) -> Tensor:
        """[windows, width]: the entry of `index` under each tap, or `blank` in the padding."""
        line = index.new_full((self.length,), blank).index_copy_(0, self.items, index)
        return line.unfold(0, self.width, 1).index_select(0, self.firsts)


def with_blank(x: Ragged) -> tuple[Tensor, Tensor]:
    """The table and index of `x`, ending in zeros: the last row stands for the padding."""
    table, index = x.source()
    return F.pad(table, (0, 0, 0, product_rows(len(table) + 1, product_dtype(table)) - len(table))), index


def _by_tap(weight: Tensor) -> Tensor:
    """A Conv1d's [filters, E, width] as [width * filters, E]."""
    return weight.permute(2, 0, 1).reshape(-1, weight.shape[1])


def _responses(table: Tensor, taps: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's response to each tap [rows * width, filters], and those that each window sums [windows, width]."""
    width = tokens.shape[1]
    responses = at_least_float32(F.linear(table, taps)).view(len(table) * width, -1)
    return responses, torch.arange(width).add(tokens, alpha=width)


def convolve(x: Ragged, windows: Windows, weight: Tensor, bias: Tensor | None) -> Tensor:
    """[windows, filters]."""
    table, index = with_blank(x)
    tokens = windows.tokens(index, len(table) - 1)
    filters, features, _ = weight.shape
    if len(table) > 0.9 * len(tokens) and features <= filters:  # Few repeats, and inputs are the smaller copy.
        spare = product_rows(len(tokens), product_dtype(table)) - len(tokens)
        read = F.pad(tokens, (0, 0, 0, spare), value=len(table) - 1) if spare else tokens
        total = F.linear(table.index_select(0, read.view(-1)).view(len(read), -1), weight.mT.flatten(1), bias)
        return total[: len(tokens)] if spare else total
    responses, parts = _responses(table, _by_tap(weight), tokens)
    total = sum_windows(responses, parts)
    return total if bias is None else total.add_(bias)


def sum_windows(values: Tensor, parts: Tensor) -> Tensor:
    """[windows, F]: the sums of the rows that `parts` [windows, width] names."""
    windows = torch.arange(len(parts), device=parts.device)
    runs = windows.unsqueeze(1).expand_as(parts).flatten()
    return sum_runs(values, parts.flatten(), windows * parts.shape[1], runs.contiguous())


class BestWindow(torch.autograd.Function):
    """Each filter's largest response in each row [B, filters], and the position of that window.

    Only that window has a gradient, so the backward pass costs the same for any length of text.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, index: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
        from lightning_text.ops.compiled import best_windows as kernels
        from lightning_text.ops.compiled.launch import indices, launch

        (filters, features, width), layout, low = weight.shape, windows.layout, product_dtype(weight)
        table, tokens = table.to(low).contiguous(), windows.tokens(index, len(table) - 1)

        def by_tap() -> Tensor:
            source, taps = at_least_float32(weight).contiguous(), table.new_empty(width * filters, features)
            launch(kernels.by_tap, filters, weight.numel(), source, features, width, taps)
            return taps

        taps, wide = prepared([weight], by_tap), torch.promote_types(low, torch.float32)
        maxima, positions = (torch.zeros(len(layout), filters, dtype=wide) for _ in range(2))
        arrays = table @ taps.T, tokens, indices(layout.starts), indices(layout.sizes), maxima, positions
        launch(kernels.find, len(layout), tokens.numel() * filters // 2, (width, filters), *arrays)
        positions = positions.long()
        ctx.save_for_backward(table, taps, tokens, positions + layout.offsets.unsqueeze(1))
        ctx.mark_non_differentiable(positions)
        return maxima, positions

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        from lightning_text.ops.compiled import best_windows as kernels
        from lightning_text.ops.compiled.launch import launch

        table, taps, tokens, winners = ctx.saved_tensors
        width, filters, features = shape = tokens.shape[1], winners.shape[1], table.shape[1]
        common, work = (shape, gradient.contiguous(), winners, tokens), winners.numel() * width * features // 8
        d_table = d_weight = None
        if ctx.needs_input_grad[0]:
            launch(kernels.into_table, len(table), work, *common, taps, d_table := gradient.new_zeros(table.shape))
        if ctx.needs_input_grad[1]:
            d_weight = gradient.new_empty(filters, features, width)
            launch(kernels.into_weight, filters, work, *common, table, d_weight)
        return d_table, d_weight, None, None
