"""A vector for each word from its spelling, computed once per distinct word of a batch."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from torch import nn

from lightning_text.layers.convolution import MaxConvolution
from lightning_text.layers.embedding import Table
from lightning_text.ops.batch import Text
from lightning_text.ops.ragged import Layout, Lookup


def alphabet(texts: Iterable[Text]) -> str:
    """The characters that these texts use, sorted."""
    return "".join(sorted({letter for text in texts for word in text.distinct_words()[0] for letter in word}))


def _code_points(string: str) -> NDArray[np.uint32]:
    return np.frombuffer(string.encode("utf-32-le", "surrogatepass"), dtype="<u4")


class CharacterEncoder(nn.Module):
    """Character embeddings, a wide convolution and the maximum. A character outside the alphabet is all zeros."""

    def __init__(self, alphabet: str, size: int, filters: int, width: int) -> None:
        super().__init__()
        self.width = filters
        codes = _code_points(alphabet)
        # From a code point to its row. The last entry stands for all higher code points.
        self._rows = np.zeros(int(codes.max(initial=0)) + 2, dtype=np.int64)
        self._rows[codes] = np.arange(1, len(codes) + 1)
        self.table = Table(len(codes) + 1, size, padding_idx=0)
        self.convolution = MaxConvolution(size, filters, [width])

    def forward(self, text: Text) -> Lookup:
        words, index = text.distinct_words()
        words = [word or "\0" for word in words]  # The stand-in for an empty text needs a character.
        layout = Layout([len(word) for word in words], text.device)
        rows, letters = np.unique(self._rows.take(_code_points("".join(words)), mode="clip"), return_inverse=True)
        spelt = Lookup(self.table(layout.tensor(rows)), layout.tensor(letters), layout)
        return Lookup(self.convolution(spelt), index, text.layout)
