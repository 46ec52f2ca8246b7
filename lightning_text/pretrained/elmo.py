"""ELMo as an input: a learned mix of a frozen biLM's layers, beside the word vectors."""

from typing import Any

import torch
from torch import Tensor, nn

from lightning_text.errors import UserError
from lightning_text.layers.embedding import Embedder
from lightning_text.ops.batch import Text
from lightning_text.ops.ragged import Ragged, join
from lightning_text.pretrained.bilm import BiLM, BiLMSizes, with_markers


class ElmoEmbedder(nn.Module):
    """Stands in for an `Embedder`, and gives [word vector; ELMo]. The words' dropout covers both parts."""

    def __init__(self, words: Embedder, sizes: BiLMSizes) -> None:
        super().__init__()
        self.words = words
        self.bilm = BiLM(sizes).requires_grad_(False)
        self.layer_scores = nn.Parameter(torch.zeros(1 + sizes.layers))
        self.gamma = nn.Parameter(torch.ones(()))
        self.width = words.width + 2 * sizes.projection_size

    def __getattr__(self, name: str) -> Any:
        if name in ("table", "rows", "unit_rows"):  # Only a model that cannot take vectors in context asks for these.
            raise UserError("--model.elmo does not apply to this model, which needs a table of words. Leave it out.")
        return super().__getattr__(name)

    def layer_weights(self) -> Tensor:
        return self.layer_scores.softmax(0)

    def forward(self, text: Text) -> Ragged:
        layout, places = text.sentences.cached(with_markers)
        layers = self.bilm(text).values.index_select(0, layout.tensor(places)).flatten(2)  # [T, 1 + layers, 2P]
        mixed = Ragged((self.gamma * self.layer_weights()[:, None] * layers).sum(1), text.layout)
        return join([self.words(text), mixed.dropout(self.words.dropout, self.training)])
