"""Chen, Zhu, Ling, Wei, Jiang and Inkpen (2017), Enhanced LSTM for Natural Language Inference."""

from typing import Any

import torch
from torch import Tensor, nn

from lightning_text.layers.alignment import Alignment
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.views import HeatMap, View
from lightning_text.models.words import PairModel
from lightning_text.ops.batch import Batch
from lightning_text.ops.dropout import Dropout
from lightning_text.ops.kernels import linear
from lightning_text.ops.ragged import Ragged, stack


class ESIM(PairModel):
    """ESIM (Chen et al., 2017): align the two texts, compare each word with its match, and read the comparisons."""

    name = "esim"
    random_spread = 3**0.5  # Unit variance. Shorter vectors align every word with every other alike.

    def __init__(
        self,
        hidden_size: int = 300,
        dropout: float = 0.5,
        embedding_dropout: float = 0.5,
        lr: float = 4e-4,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction, and the width of the projection and the head.
            dropout: Dropout after the projection and before both layers of the head.
            embedding_dropout: Dropout on word vectors.
            lr: The learning rate, before the schedule.
        """
        super().__init__(embedding_dropout=embedding_dropout, lr=lr, **kwargs)

    def build_matcher(self) -> None:
        hidden = self.options.hidden_size
        self.encoder = Recurrent(self.embedder.width, hidden, "lstm")
        self.projection = nn.Linear(8 * hidden, hidden)
        self.composer = Recurrent(hidden, hidden, "lstm")
        self.hidden = nn.Linear(8 * hidden, hidden)
        self.output = nn.Linear(hidden, self.task.outputs)
        self.dropout = Dropout(self.options.dropout)

    def forward(self, batch: Batch) -> Tensor:
        states = self._encode(batch)  # [T, 2H], first texts and then second texts
        compared = self._compare(states.values, Alignment(states).attended())  # [T, H]
        composed = self.composer(states.like(self.dropout(compared)))
        first, second = torch.cat([composed.mean(), composed.max()], 1).chunk(2)  # [B, 4H] each
        return self.output(self.dropout(self.hidden(self.dropout(torch.cat([first, second], 1))).tanh()))

    def views(self, batch: Batch) -> list[View]:
        alignment = Alignment(self._encode(batch))
        (first,), (second,) = (text.tokens() for text in batch.sides)
        return [
            HeatMap("Alignment of the second text to the first", second, first, alignment.over_first.values[0]),
            HeatMap("Alignment of the first text to the second", first, second, alignment.over_second.values[0]),
        ]

    def _encode(self, batch: Batch) -> Ragged:
        return stack(self.encode_sides(lambda text: self.encoder(self.embedder(text)), batch))

    def _compare(self, own: Tensor, match: Tensor) -> Tensor:
        """relu(W [a; a~; a - a~; a * a~]), with the difference's weights folded into those of its terms."""
        w_own, w_match, w_difference, w_product = self.projection.weight.chunk(4, 1)
        weight = torch.cat([w_own + w_difference, w_match - w_difference, w_product], 1)
        return linear(torch.cat([own, match, own * match], 1), weight, self.projection.bias).relu()
