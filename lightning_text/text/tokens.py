"""Tokenised texts as flat arrays, with no padding."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lightning_text.text.lexicon import Indices, Lexicon


def spans(starts: Indices, sizes: Indices) -> Indices:
    """The concatenation of `range(start, start + size)` for each start and size."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


class LexiconPart(Lexicon):
    """Some forms of a lexicon, numbered afresh. Their keys are computed once for all parts."""

    def __init__(self, whole: Lexicon, forms: Indices) -> None:
        spellings = [whole.spellings[form] for form in forms.tolist()]
        super().__init__(spellings, whole.ids[forms], whole.lowercase, whole.version)
        self._whole, self._forms = whole, forms

    @cached_property
    def keys(self) -> Indices:
        return self._whole.keys[self._forms]


@dataclass(eq=False)
class TokenizedTexts:
    """B texts of T tokens in all. None is empty."""

    lexicon: Lexicon
    forms: Indices  # [T]
    sizes: Indices  # [B], tokens per text
    sentence_sizes: Indices  # [S], tokens per sentence
    sentence_counts: Indices  # [B], sentences per text
    strings: Callable[[], list[str]]  # The untokenised texts, for models with a tokeniser of their own.

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def _first_sentences(self) -> Indices:
        return np.cumsum(self.sentence_counts) - self.sentence_counts

    def distinct_rows(self) -> tuple[Self, Indices]:
        """The distinct texts, and each row's index among them."""
        seen: dict[bytes, int] = {}
        rows = np.split(self.forms, self.starts[1:])
        index = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows])
        return self.select(np.unique(index, return_index=True)[1]), index

    def tokens(self) -> list[list[str]]:
        rows = np.split(self.forms, self.starts[1:])
        return [[self.lexicon.spellings[form] for form in row.tolist()] for row in rows]

    def select(self, rows: Indices) -> Self:
        counts = self.sentence_counts[rows]
        return replace(
            self,
            forms=self.forms[spans(self.starts[rows], self.sizes[rows])].astype(np.int64),
            sizes=self.sizes[rows],
            sentence_sizes=self.sentence_sizes[spans(self._first_sentences[rows], counts)],
            sentence_counts=counts,
            strings=lambda: np.array(self.strings(), dtype=object)[rows].tolist(),
        )

    def stack(self, other: Self) -> Self:
        """These texts followed by `other`'s."""
        return replace(
            self,
            forms=np.concatenate([self.forms, other.forms]),
            sizes=np.concatenate([self.sizes, other.sizes]),
            sentence_sizes=np.concatenate([self.sentence_sizes, other.sentence_sizes]),
            sentence_counts=np.concatenate([self.sentence_counts, other.sentence_counts]),
            strings=lambda: self.strings() + other.strings(),
        )
