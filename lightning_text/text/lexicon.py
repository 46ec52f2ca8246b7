"""The distinct tokens of some texts, with each one's id and identity."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lightning_text.text.scripts import fold_case

Indices = NDArray[np.int64]
UNKNOWN = 0  # The id of every word outside the vocabulary, and the form that stands in for an empty text.


def fnv1a(data: bytes) -> int:
    """fastText's 32-bit hash, which sign-extends each byte."""
    value = 2166136261
    for byte in data:
        value = ((value ^ (byte if byte < 128 else byte | 0xFFFFFF00)) * 16777619) & 0xFFFFFFFF
    return value


@dataclass(eq=False)
class Lexicon:
    """The distinct tokens ("forms") of some texts, as written, and each one's vocabulary id."""

    spellings: list[str]
    ids: Indices
    lowercase: bool
    version: int = 1  # The tokeniser's, which decides how case is ignored

    @cached_property
    def words(self) -> list[str]:
        """The spellings, with case folded if it is ignored."""
        return [fold_case(word, self.version) for word in self.spellings] if self.lowercase else self.spellings

    @cached_property
    def keys(self) -> Indices:
        """A 64-bit identity for each form that is the same in every run. Its low half is `fnv1a`."""
        words = map(str.encode, self.words)
        return np.array([zlib.crc32(word) << 32 | fnv1a(word) for word in words], dtype=np.uint64).view(np.int64)
