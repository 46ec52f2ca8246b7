"""Pretrained vectors by word."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.vectors import Vectors
from lightning_text.text.scripts import fold_case
from lightning_text.text.tokenizer import NEWEST_VERSION
from lightning_text.text.vocabulary import Vocabulary


class Pretrained:
    """A table of pretrained vectors, looked up as written and then ignoring case."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        rows = range(len(vectors.words))
        # Reversed, so that of several casings the commonest stands for the lower-case word.
        self.rows = dict(zip(map(str.lower, reversed(vectors.words)), reversed(rows)))
        self.rows.update(zip(vectors.words, rows))
        self._folded: dict[str, int] = {}
        for row, word in enumerate(vectors.words):
            if not word.isascii():
                self._folded.setdefault(fold_case(word, NEWEST_VERSION), row)

    def row(self, word: str) -> int:
        """Where the word's vector is, or -1."""
        row = self.rows.get(word, self.rows.get(word.lower()))
        if row is not None:
            return row
        folded = fold_case(word, NEWEST_VERSION)
        return self._folded.get(folded, self.rows.get(folded, -1))

    def table(self, words: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A vector for each word (zero if it has none), and which were found."""
        rows = np.array([self.row(word) for word in words], dtype=np.int64)
        found = torch.from_numpy(rows >= 0)
        table = torch.from_numpy(np.asarray(self.vectors.matrix[rows], dtype=np.float32))
        return table.masked_fill_(~found[:, None], 0), found

    def extra_words(self, vocabulary: Vocabulary, spellings: Sequence[str], limit: int) -> list[str]:
        """Up to `limit` words with a vector but no trained row: those in `spellings`, then the commonest."""
        known = set(map(vocabulary.identity, vocabulary.words))
        extra: list[str] = []
        for source in (spellings, self.vectors.words):
            for spelling in source:
                if len(extra) == limit:
                    return extra
                word = spelling if spelling in self.rows and not vocabulary.lowercase else spelling.lower()
                if (identity := vocabulary.identity(word)) not in known and self.row(word) >= 0:
                    known.add(identity)
                    extra.append(word)
        return extra
