"""Liu, Sun, Lin and Wang (2016), Learning Natural Language Inference using Bidirectional LSTM and Inner-Attention."""

from typing import Any

from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.layers.matching import without_shared_words
from lightning_text.layers.pooling import AttentionPooling
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.views import Highlight, View
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Batch, Text


class BiLSTMMean(TextModel):
    """Mean-pooled BiLSTM sentence encoder (Liu et al., 2016): the baseline of inner attention."""

    name = "bilstm_mean"
    home_task = "nli"
    missing_spread = 0.05

    def __init__(
        self,
        hidden_size: int = 300,
        differentiate_inputs: bool = False,
        freeze_embeddings: bool = True,
        dropout: float = 0.25,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction.
            differentiate_inputs: Delete the words that both texts of a pair have.
            freeze_embeddings: Keep pretrained vectors as they are.
            dropout: Dropout before the output layer.
        """
        super().__init__(freeze_embeddings=freeze_embeddings, dropout=dropout, **kwargs)

    def build_encoder(self) -> int:
        if self.options.differentiate_inputs and not self.schema.pairs:
            raise UserError(f"--model.differentiate_inputs needs pairs, and {self.schema.dataset} has single texts.")
        if self.options.differentiate_inputs and self.schema.task == "retrieval":
            raise UserError("--model.differentiate_inputs needs both texts at once, and a search encodes each alone.")
        self.encoder = Recurrent(self.embedder.width, self.options.hidden_size, "lstm")
        return self.encoder.width

    def encode(self, text: Text) -> Tensor:
        return self.encoder(self.embedder(text)).mean()

    def forward(self, batch: Batch) -> Tensor:
        return super().forward(self._inputs(batch))

    def views(self, batch: Batch) -> list[View]:
        return super().views(self._inputs(batch))

    def _inputs(self, batch: Batch) -> Batch:
        return without_shared_words(batch) if self.options.differentiate_inputs else batch


class InnerAttention(BiLSTMMean):
    """Inner-attention BiLSTM (Liu et al., 2016): a sentence's own mean says which of its words matter."""

    name = "inner_attention"

    def build_encoder(self) -> int:
        width = super().build_encoder()
        self.attention = AttentionPooling(width, query_size=width)
        return width

    def encode(self, text: Text) -> Tensor:
        states = self.encoder(self.embedder(text))  # [T, 2H]
        return self.attention(states, states.mean())

    def text_views(self, text: Text, side: int) -> list[View]:
        states = self.encoder(self.embedder(text))
        return [Highlight("Inner attention", text.tokens()[0], self.attention.weights(states, states.mean()), side)]
