"""Yang, Yang, Dyer, He, Smola and Hovy (2016), Hierarchical Attention Networks for Document Classification."""

from typing import Any, Literal

from torch import Tensor

from lightning_text.layers.pooling import AttentionPooling, Pooling
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.views import Highlight, View
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Text
from lightning_text.ops.ragged import Ragged


class HAN(TextModel):
    """Hierarchical Attention Network (Yang et al., 2016): words make sentences, sentences make the document."""

    name = "han"

    def __init__(
        self,
        hidden_size: int = 50,
        cell: Literal["gru", "lstm"] = "gru",
        pooling: Literal["att", "ave", "max"] = "att",
        embedding_dim: int = 200,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction, at both levels.
            cell: The recurrent cell.
            pooling: Attention, the mean or the maximum, at both levels.
            embedding_dim: The width of word vectors. Pretrained vectors set it instead.
            dropout: Dropout before the output layer.
        """
        super().__init__(embedding_dim=embedding_dim, dropout=dropout, **kwargs)

    def build_encoder(self) -> int:
        size, cell = self.options.hidden_size, self.options.cell
        self.word_encoder = Recurrent(self.embedder.width, size, cell)
        self.word_pooling = self._pooling(2 * size)
        self.sentence_encoder = Recurrent(2 * size, size, cell)
        self.sentence_pooling = self._pooling(2 * size)
        return 2 * size

    def encode(self, text: Text) -> Tensor:
        return self.sentence_pooling(self._states(text)[1])  # [B, 2H]

    def text_views(self, text: Text, side: int) -> list[View]:
        words, sentences = self._states(text)
        alpha, beta = self.word_pooling.weights(words), self.sentence_pooling.weights(sentences)
        title = "Sentence and word attention" if self.options.pooling == "att" else "Share of the pooled features"
        weights = words.spread(beta.sqrt()) * alpha
        return [Highlight(title, text.tokens()[0], weights, side, text.sentence_sizes.tolist(), beta)]

    def _states(self, text: Text) -> tuple[Ragged, Ragged]:
        words = self.word_encoder(self.embedder(text).regroup(text.sentences))  # [words, 2H]
        return words, self.sentence_encoder(Ragged(self.word_pooling(words), text.documents))  # [sentences, 2H]

    def _pooling(self, width: int) -> AttentionPooling | Pooling:
        if self.options.pooling == "att":
            return AttentionPooling(width)
        return Pooling("mean" if self.options.pooling == "ave" else "max")
