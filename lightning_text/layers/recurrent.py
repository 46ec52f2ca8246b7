"""RNN, LSTM and GRU layers over ragged text."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from lightning_text.ops.kernels import use_tuned
from lightning_text.ops.ragged import Ragged
from lightning_text.ops.scan import scan
from lightning_text.ops.time_major import TimeMajor

Cell = Literal["rnn", "lstm", "gru"]
CORES = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class Recurrent(nn.Module):
    """PyTorch's cell equations over true lengths. The parameters live in a stock module, `core`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        cell: Cell = "lstm",
        *,
        bidirectional: bool = True,
        layers: int = 1,
        dropout: float = 0.0,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.cell = cell
        self.directions = 2 if bidirectional else 1
        self.width = self.directions * hidden_size
        self.core: nn.RNNBase = CORES[cell](
            input_size,
            hidden_size,
            layers,
            bias=bias,
            dropout=dropout if layers > 1 else 0,
            bidirectional=bidirectional,
        )
        if cell == "lstm":
            for name, parameter in self.core.named_parameters():
                if name.startswith("bias"):  # The two bias vectors add up to a forget bias of 1.
                    nn.init.constant_(parameter[hidden_size : 2 * hidden_size], float(name.startswith("bias_ih")))

    def forward(self, x: Ragged, initial: Tensor | None = None) -> Ragged:
        """[T, width], forward half first. `initial` [directions, B, H] is a single layer's first hidden state."""
        plan = x.layout.cached(TimeMajor, self.directions)
        if initial is not None:
            expected = (self.directions, len(x), self.core.hidden_size)
            if self.core.num_layers > 1 or initial.shape != expected:
                raise ValueError(f"An initial state needs one layer and the shape {expected}, not {initial.shape}.")
            initial = initial.index_select(1, plan.order)
        if not use_tuned(plan.order):
            return x.like(self._packed(x, plan, initial))
        weights = self.core.all_weights
        for start in range(0, len(weights), self.directions):
            x = x.dropout(self.core.dropout, self.training and start > 0)
            x = x.like(scan(self.cell, plan, x, initial, weights[start : start + self.directions]))
        return x

    def final(self, states: Ragged) -> Tensor:
        """[B, width]: each direction's state once it has read the whole row."""
        if self.directions == 1:
            return states.last()
        layout = states.layout
        halves = np.stack([2 * (layout.starts + layout.sizes - 1), 2 * layout.starts + 1], 1)
        values = states.values.reshape(-1, self.core.hidden_size)
        return values.index_select(0, layout.tensor(halves.ravel())).view(-1, self.width)

    def _packed(self, x: Ragged, plan: TimeMajor, initial: Tensor | None) -> Tensor:
        values = x.values.index_select(0, plan.items[0]).to(next(self.core.parameters()).dtype)
        packed = PackedSequence(values, torch.tensor(plan.counts, device="cpu"))
        initial = None if initial is None else initial.to(values.dtype)
        state = (initial, torch.zeros_like(initial)) if initial is not None and self.cell == "lstm" else initial
        return self.core(packed, state)[0].data.index_select(0, plan.slots[0])
