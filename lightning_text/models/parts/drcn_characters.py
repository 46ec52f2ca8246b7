"""A vector for each word from its spelling, computed once per distinct word of a batch."""

from collections.abc import Iterable

from torch import nn

from lightning_text.layers.convolution import MaxConvolution
from lightning_text.layers.embedding import Table
from lightning_text.ops.batch import Text
from lightning_text.ops.ragged import Layout, Lookup
from lightning_text.text.feeds.words import Letters


def alphabet(texts: Iterable[Text]) -> str:
    """The characters that these texts use, sorted."""
    return "".join(sorted({letter for text in texts for word in text.distinct_words()[0] for letter in word}))


class CharacterEncoder(nn.Module):
    """Character embeddings, a wide convolution and the maximum. A character outside the alphabet is all zeros."""

    def __init__(self, alphabet: str, size: int, filters: int, width: int) -> None:
        super().__init__()
        self.width = filters
        self.letters = Letters(alphabet)
        self.table = Table(len(alphabet) + 1, size, padding_idx=0)
        self.convolution = MaxConvolution(size, filters, [width])

    def forward(self, text: Text) -> Lookup:
        (rows, letters, lengths), index = text.per_word(self.letters)
        layout = Layout(lengths, text.device)
        spelt = Lookup(self.table(layout.tensor(rows)), layout.tensor(letters), layout)
        return Lookup(self.convolution(spelt), index, text.layout)
