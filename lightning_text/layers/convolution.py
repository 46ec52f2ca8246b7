"""Convolutions over ragged text. Windows never reach into a neighbouring row."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

import torch
from torch import Tensor, nn

from lightning_text.ops.kernels import use_tuned
from lightning_text.ops.ragged import Layout, Ragged, at_least_float32
from lightning_text.ops.windows import BestWindow, Windows, convolve, sum_windows, with_blank
from lightning_text.text.tokens import spans


def _plain(x: Ragged, windows: Windows, core: nn.Conv1d) -> Tensor:
    """One stock convolution over all rows end to end."""
    line = x.values.new_zeros(windows.length, x.values.shape[1]).index_copy_(0, windows.items, x.values)
    return core(line.T).T.index_select(0, windows.firsts)


class Convolution(nn.Module):
    """`same` keeps a row's length, with the odd zero on the right; `wide` gives it n + width - 1 outputs."""

    def __init__(
        self, input_size: int, filters: int, width: int, padding: Literal["same", "wide"] = "same", bias: bool = True
    ) -> None:
        super().__init__()
        self.padding = padding
        self.core = nn.Conv1d(input_size, filters, width, bias=bias)

    def forward(self, x: Ragged) -> Ragged:
        core = self.core
        windows = x.layout.cached(Windows, core.kernel_size[0], self.padding)
        values = convolve(x, windows, core.weight, core.bias) if use_tuned(core.weight) else _plain(x, windows, core)
        return Ragged(values, x.layout if self.padding == "same" else windows.layout)


class MaxConvolution(nn.Module):
    """Convolutions of several widths, each followed by the maximum over time, before any activation.

    They are wide, unless `narrow`: then only a text shorter than the filter is padded, on the right.
    """

    def __init__(self, input_size: int, filters: int, widths: Sequence[int], narrow: bool = False) -> None:
        super().__init__()
        self.narrow = narrow
        self.cores = nn.ModuleList(nn.Conv1d(input_size, filters, width) for width in widths)

    def forward(self, x: Ragged) -> Tensor:  # [B, filters * len(widths)]
        return torch.cat([maxima for maxima, _ in self._best(x)], 1)

    @torch.no_grad()
    def winners(self, x: Ragged) -> Tensor:
        """[B, filters * len(widths)]: where each feature's best window starts, negative if in the left padding."""
        return torch.cat([starts for _, starts in self._best(x)], 1)

    def _best(self, x: Ragged) -> Iterator[tuple[Tensor, Tensor]]:
        source = with_blank(x) if use_tuned(next(self.parameters())) else None
        for core in cast(Sequence[nn.Conv1d], self.cores):
            windows = x.layout.cached(Windows, core.kernel_size[0], "narrow" if self.narrow else "wide")
            if source:
                maxima, positions = BestWindow.apply(source[0], core.weight, source[1], windows)
                maxima = maxima + core.bias
            else:
                maxima, positions = windows.layout.pad(_plain(x, windows, core), -torch.inf).max(1)
            yield maxima, positions - windows.left


def window_sum(x: Ragged, width: int) -> Ragged:
    """Sum every `width` neighbours, which takes a wide convolution's n + width - 1 positions back to n."""
    out = Layout(x.layout.sizes - (width - 1), x.layout.device)
    if out.sizes.min() < 1:
        raise ValueError(f"A window of {width} does not fit in a row of {x.layout.sizes.min()}.")
    parts = out.tensor(spans(x.layout.starts, out.sizes)).unsqueeze(1) + torch.arange(width, device=out.device)
    return Ragged(sum_windows(at_least_float32(x.values), parts), out)
