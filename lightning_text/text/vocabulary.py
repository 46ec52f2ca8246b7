"""Words to ids. Id 0 is unknown, then come the training words, then frozen words known only from vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lightning_text.text.lexicon import UNKNOWN, Indices, Lexicon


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
