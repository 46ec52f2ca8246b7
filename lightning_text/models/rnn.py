"""Recurrent classifiers: Elman (1990), Hochreiter and Schmidhuber (1997), Cho et al. (2014).

The bidirectional forms are those of Schuster and Paliwal (1997).
"""

from typing import Any, ClassVar, Literal

from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.layers.recurrent import Cell, Recurrent
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Text


class RNN(TextModel):
    """Plain tanh recurrence (Elman, 1990). Its gradients fade, so expect it to fail on long texts."""

    name = "rnn"
    cell: ClassVar[Cell] = "rnn"
    bidirectional: ClassVar[bool] = False

    def __init__(
        self,
        hidden_size: int = 150,
        layers: int = 1,
        pooling: Literal["last", "mean", "max"] = "last",
        layer_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction.
            layers: Stacked recurrent layers.
            pooling: Each direction's last state, or the mean or maximum over all states.
            layer_dropout: Dropout between stacked layers.
        """
        super().__init__(**kwargs)
        if layer_dropout and layers == 1:
            raise UserError("--model.layer_dropout acts between layers, so it needs --model.layers 2 or more.")

    def build_encoder(self) -> int:
        options = self.options
        self.encoder = Recurrent(
            self.embedder.width,
            options.hidden_size,
            self.cell,
            bidirectional=self.bidirectional,
            layers=options.layers,
            dropout=options.layer_dropout,
        )
        return self.encoder.width

    def encode(self, text: Text) -> Tensor:
        states = self.encoder(self.embedder(text))  # [T, directions * H]
        if self.options.pooling == "last":
            return self.encoder.final(states)
        return states.mean() if self.options.pooling == "mean" else states.max()


class LSTM(RNN):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997), reading left to right."""

    name = "lstm"
    cell = "lstm"


class GRU(RNN):
    """Gated recurrent unit (Cho et al., 2014), reading left to right."""

    name = "gru"
    cell = "gru"


class BiRNN(RNN):
    """Plain tanh recurrence in both directions (Schuster and Paliwal, 1997)."""

    name = "birnn"
    bidirectional = True


class BiLSTM(LSTM):
    """Long short-term memory in both directions."""

    name = "bilstm"
    bidirectional = True


class BiGRU(GRU):
    """Gated recurrent unit in both directions."""

    name = "bigru"
    bidirectional = True
