"""Peters et al. (2018), Deep contextualized word representations: a classifier over ELMo."""

from typing import Any

from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.layers.pooling import Pooling
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.views import Bars, Highlight, View
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Batch, Text
from lightning_text.pretrained.elmo_sources import PRETRAIN


class ELMo(TextModel):
    """ELMo (Peters et al., 2018): a max-pooled BiLSTM over word vectors and a frozen language model's layers."""

    name = "elmo"

    def __init__(
        self, hidden_size: int = 150, elmo: str | None = PRETRAIN, embedding_dropout: float = 0.5, **kwargs: Any
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction of the BiLSTM over ELMo.
            elmo: The biLM: a folder with AllenAI's options.json and weights.hdf5, a run folder of elmo_pretrain,
                or pretrain, which first trains a small one on the training split and caches it.
            embedding_dropout: Dropout on word vectors and ELMo vectors.
        """
        super().__init__(elmo=elmo, embedding_dropout=embedding_dropout, **kwargs)
        if not elmo:
            raise UserError(f"This model needs --model.elmo: a folder, or '{PRETRAIN}'. Without ELMo it is bilstm.")

    def build_encoder(self) -> int:
        self.encoder = Recurrent(self.embedder.width, self.options.hidden_size, "lstm")
        self.pooling = Pooling("max")
        return self.encoder.width

    def encode(self, text: Text) -> Tensor:
        return self.pooling(self.encoder(self.embedder(text)))

    def text_views(self, text: Text, side: int) -> list[View]:
        weights = self.pooling.weights(self.encoder(self.embedder(text)))
        return [Highlight("Share of the pooled features", text.tokens()[0], weights, side)]

    def views(self, batch: Batch) -> list[View]:
        weights = self.embedder.layer_weights()
        names = ["characters", *(f"LSTM {layer}" for layer in range(1, len(weights)))]
        return [*super().views(batch), Bars("ELMo layer weights", names, weights)]
