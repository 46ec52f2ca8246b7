"""Words to ids. Id 0 is unknown, then come the training words, then frozen words known only from vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lightning_text.batch import UNKNOWN, Indices, Lexicon
from lightning_text.data.vectors import Vectors


@dataclass(eq=False)
class Vocabulary:
    words: list[str]  # Most frequent first; words[0] is the unknown word.
    counts: Indices  # In the training split
    lowercase: bool
    extra_words: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        """The rows of the trained table; ids from here up are extra words."""
        return len(self.words)

    @classmethod
    def count(
        cls, spellings: Sequence[str], uses: NDArray, *, lowercase: bool, min_count: int, max_size: int | None
    ) -> "Vocabulary":
        """Build from how often the training split `uses` each spelling."""
        counts: Counter[str] = Counter()
        for spelling, n in zip(spellings, uses.tolist()):
            if n and spelling:
                counts[spelling.lower() if lowercase else spelling] += n
        kept = sorted(word for word, n in counts.items() if n >= min_count)
        kept = sorted(kept, key=counts.__getitem__, reverse=True)[:max_size]
        return cls(["", *kept], np.array([0, *map(counts.__getitem__, kept)], dtype=np.int64), lowercase)

    def after(self, earlier: "Vocabulary") -> "Vocabulary":
        """The words of `earlier` under their own ids, then the rest of these."""
        counts = dict.fromkeys(earlier.words, 0) | dict(zip(self.words, self.counts.tolist()))
        return Vocabulary(list(counts), np.array(list(counts.values()), dtype=np.int64), self.lowercase)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words + self.extra_words)}

    def ids(self, spellings: Iterable[str]) -> Indices:
        find = self._ids.get
        if self.lowercase:
            return np.array([find(word.lower(), UNKNOWN) for word in spellings], dtype=np.int64)
        return np.array([find(word) or find(word.lower(), UNKNOWN) for word in spellings], dtype=np.int64)

    def lexicon(self, spellings: list[str]) -> Lexicon:
        return Lexicon(spellings, self.ids(spellings), self.lowercase)


class Pretrained:
    """A table of pretrained vectors, looked up as written and then ignoring case."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        rows = range(len(vectors.words))
        # Reversed, so that of several casings the commonest stands for the lower-case word.
        self.rows = dict(zip(map(str.lower, reversed(vectors.words)), reversed(rows)))
        self.rows.update(zip(vectors.words, rows))

    def table(self, words: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A vector for each word (zero if it has none), and which were found."""
        rows = np.array([self.rows.get(word, self.rows.get(word.lower(), -1)) for word in words], dtype=np.int64)
        found = torch.from_numpy(rows >= 0)
        table = torch.from_numpy(np.asarray(self.vectors.matrix[rows], dtype=np.float32))
        return table.masked_fill_(~found[:, None], 0), found

    def extra_words(self, vocabulary: Vocabulary, spellings: Sequence[str], limit: int) -> list[str]:
        """Up to `limit` words with a vector but no trained row: those in `spellings`, then the commonest."""
        known = set(vocabulary.words)
        extra: list[str] = []
        for source in (spellings, self.vectors.words):
            for spelling in source:
                if len(extra) == limit:
                    return extra
                word = spelling if spelling in self.rows and not vocabulary.lowercase else spelling.lower()
                if word not in known and word in self.rows:
                    known.add(word)
                    extra.append(word)
        return extra
