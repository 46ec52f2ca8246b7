"""What a model receives: tokenised texts that can show each token as an id, an identity or a spelling."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lightning_text.ragged import Layout, spans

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

    @cached_property
    def keys(self) -> Indices:
        """A 64-bit identity for each form that is the same in every run. Its low half is `fnv1a`."""
        words = ((word.lower() if self.lowercase else word).encode() for word in self.spellings)
        return np.array([zlib.crc32(word) << 32 | fnv1a(word) for word in words], dtype=np.uint64).view(np.int64)


@dataclass(eq=False)
class Text:
    """B texts of T tokens in all. None is empty. Tensors are made on first use, on `device`."""

    lexicon: Lexicon
    forms: Indices  # [T]
    sizes: Indices  # [B], tokens per text
    sentence_sizes: Indices  # [S], tokens per sentence
    sentence_counts: Indices  # [B], sentences per text
    strings: Callable[[], list[str]]  # The untokenised texts, for models with a tokeniser of their own.
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.sizes, self.device)

    @cached_property
    def sentences(self) -> Layout:
        """Tokens by sentence."""
        return Layout(self.sentence_sizes, self.device)

    @cached_property
    def documents(self) -> Layout:
        """Sentences by text."""
        return Layout(self.sentence_counts, self.device)

    @cached_property
    def keys(self) -> Tensor:
        """[T], equal where the words are. Ids cannot tell: unknown words share one."""
        return self.layout.tensor(self.lexicon.keys[self.forms])

    def distinct_ids(self) -> tuple[Indices, Tensor]:
        """The sorted distinct vocabulary ids, and each token's index among them."""
        ids, index = np.unique(self.lexicon.ids[self.forms], return_inverse=True)
        return ids, self.layout.tensor(index)

    def distinct_words(self) -> tuple[list[str], Tensor]:
        """The distinct spellings, case kept, and each token's index among them."""
        forms, index = np.unique(self.forms, return_inverse=True)
        return [self.lexicon.spellings[form] for form in forms.tolist()], self.layout.tensor(index)

    def distinct_rows(self) -> tuple["Text", Indices]:
        """The distinct texts, and each row's index among them."""
        seen: dict[bytes, int] = {}
        rows = np.split(self.forms, self.layout.starts[1:])
        index = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows])
        return self.select(np.unique(index, return_index=True)[1]), index

    def tokens(self) -> list[list[str]]:
        rows = np.split(self.forms, self.layout.starts[1:])
        return [[self.lexicon.spellings[form] for form in row.tolist()] for row in rows]

    def select(self, rows: Indices) -> "Text":
        counts = self.sentence_counts[rows]
        return replace(
            self,
            forms=self.forms[spans(self.layout.starts[rows], self.sizes[rows])].astype(np.int64),
            sizes=self.sizes[rows],
            sentence_sizes=self.sentence_sizes[spans(self.documents.starts[rows], counts)],
            sentence_counts=counts,
            strings=lambda: np.array(self.strings(), dtype=object)[rows].tolist(),
        )

    def keep(self, wanted: Tensor) -> "Text":
        """Only the tokens where `wanted` [T] is true, each text as one sentence of at least one token."""
        mask = wanted.cpu().numpy().copy()
        sizes = np.add.reduceat(mask.astype(np.int64), self.layout.starts)
        forms, emptied = self.forms.copy(), self.layout.starts[sizes == 0]
        forms[emptied], mask[emptied] = UNKNOWN, True
        sizes = np.maximum(sizes, 1)
        return replace(self, forms=forms[mask], sizes=sizes, sentence_sizes=sizes, sentence_counts=np.ones_like(sizes))

    def stack(self, other: "Text") -> "Text":
        """These texts followed by `other`'s."""
        return replace(
            self,
            forms=np.concatenate([self.forms, other.forms]),
            sizes=np.concatenate([self.sizes, other.sizes]),
            sentence_sizes=np.concatenate([self.sentence_sizes, other.sentence_sizes]),
            sentence_counts=np.concatenate([self.sentence_counts, other.sentence_counts]),
            strings=lambda: self.strings() + other.strings(),
        )


@dataclass(eq=False)
class Batch:
    """Rows of a split. In a pair, `text` is the premise or question and `pair` the hypothesis or answer."""

    text: Text
    pair: Text | None
    rows: Indices  # [B], row numbers in the split; -1 in a filler batch that only keeps ranks in step.
    labels: Tensor | None = None  # [B], or [B, K] of 0 and 1 for multi-label
    groups: Indices | None = None  # [B], the question of each row
    # For a pairwise ranking loss: the rows come in runs of these sizes, one correct answer and then wrong ones.
    contests: Indices | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sides(self) -> tuple[Text, Text]:
        assert self.pair is not None, "this batch has no second text"
        return self.text, self.pair

    @cached_property
    def both(self) -> Text:
        """All first texts, then all second texts, so that a shared encoder runs once."""
        first, second = self.sides
        return first.stack(second)

    def select(self, rows: Indices) -> "Batch":
        return Batch(
            self.text.select(rows),
            None if self.pair is None else self.pair.select(rows),
            self.rows[rows],
            None if self.labels is None else self.labels[torch.from_numpy(rows)],
            None if self.groups is None else self.groups[rows],
        )

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        device = torch.device(device)
        if device == self.text.device:
            return self
        return replace(
            self,
            text=replace(self.text, device=device),
            pair=None if self.pair is None else replace(self.pair, device=device),
            labels=None if self.labels is None else self.labels.to(device, non_blocking=non_blocking),
        )
