"""What a model receives: tokenised texts that can show each token as an id, an identity or a spelling."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.ops.kernels import to_device
from lightning_text.ops.ragged import Host, Layout
from lightning_text.text.feeds import Feed
from lightning_text.text.lexicon import UNKNOWN, Indices
from lightning_text.text.tokens import LexiconPart, TokenizedTexts


@dataclass(eq=False)
class Text(TokenizedTexts):
    """Tokenised texts that make their tensors on first use, on `device`."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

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
    def ids(self) -> Tensor:
        """[T], each token's vocabulary id. Those from `len(schema.vocabulary)` up are known only from vectors."""
        return self.layout.tensor(self.lexicon.ids[self.forms])

    @cached_property
    def keys(self) -> Tensor:
        """[T], equal where the words are. Ids cannot tell: unknown words share one."""
        return self.layout.tensor(self.lexicon.keys[self.forms])

    @property
    def on_host(self) -> "Text":
        """For work that decides shapes, whose result would otherwise be waited for."""
        return self if self.device.type == "cpu" else replace(self, device=torch.device("cpu"))

    def distinct_ids(self) -> tuple[Indices, Tensor]:
        """The sorted distinct vocabulary ids, and each token's index among them."""
        ids, index = np.unique(self.lexicon.ids[self.forms], return_inverse=True)
        return ids, self.layout.tensor(index)

    def distinct_words(self) -> tuple[list[str], Tensor]:
        """The distinct spellings, case kept, and each token's index among them."""
        forms, index = np.unique(self.forms, return_inverse=True)
        return [self.lexicon.spellings[form] for form in forms.tolist()], self.layout.tensor(index)

    def per_word(self, feed: Feed) -> tuple[Any, Tensor]:
        """What a feed gives for the distinct spellings, and each token's index among them."""
        forms, index = np.unique(self.forms, return_inverse=True)
        return feed(LexiconPart(self.lexicon, forms)), self.layout.tensor(index)

    def cut(self, most: int) -> "Text":
        """At most the first `most` tokens of each text. A text that is cut becomes one sentence."""
        return self if self.layout.longest <= most else replace(self.on_host._cut(most), device=self.device)

    def _cut(self, most: int) -> "Text":
        places, whole = self.layout.positions, self.layout.lengths[self.layout.rows] <= most
        kept = (places < most).nonzero()[:, 0]
        begins = ((places == 0) | (whole & (self.sentences.positions == 0)))[kept]
        sizes, firsts = self.layout.lengths.clamp(max=most), begins.nonzero()[:, 0]
        sentences = torch.cat([firsts[1:], sizes.sum().view(1)]) - firsts
        counts = torch.where(self.layout.lengths <= most, self.documents.lengths, 1)
        kept, sizes, sentences, counts = map(self._host, (kept, sizes, sentences, counts))
        return replace(self, forms=self.forms[kept], sizes=sizes, sentence_sizes=sentences, sentence_counts=counts)

    def _host(self, tensor: Tensor) -> Host:
        return tensor.cpu().numpy()

    def keep(self, wanted: Tensor) -> "Text":
        """Only the tokens where `wanted` [T] is true, each text as one sentence of at least one token."""
        mask = wanted.cpu().numpy().copy()
        sizes = np.add.reduceat(mask.astype(np.int64), self.layout.starts)
        forms, emptied = self.forms.copy(), self.layout.starts[sizes == 0]
        forms[emptied], mask[emptied] = UNKNOWN, True
        sizes = np.maximum(sizes, 1)
        return replace(self, forms=forms[mask], sizes=sizes, sentence_sizes=sizes, sentence_counts=np.ones_like(sizes))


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
    features: Tensor | None = None  # [B, F], a table's feature columns as numbers
    weights: Tensor | None = None  # [B], what each row counts for in the loss
    teacher_logits: Tensor | None = None  # [B, outputs], a teacher's logits, which stand in for the labels in the loss
    temperature: float = 1.0  # It divides the teacher's and the student's logits.
    # [contests, B], for in-batch negatives: the other rows whose answer is also correct for a contest's question
    also_correct: np.ndarray | None = field(default=None, kw_only=True)
    _host_labels: Tensor | None = field(default=None, repr=False, kw_only=True)

    @classmethod
    def of(cls, text: Text) -> "Batch":
        """Single texts with no labels."""
        return cls(text, None, np.arange(len(text)))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sides(self) -> tuple[Text, Text]:
        assert self.pair is not None, "this batch has no second text"
        return self.text, self.pair

    @property
    def texts(self) -> tuple[Text, ...]:
        """The one text of each row, or both."""
        return (self.text,) if self.pair is None else self.sides

    @property
    def host_labels(self) -> Tensor:
        """`labels` on the CPU, to be read without waiting for the device."""
        assert self.labels is not None, "this batch has no labels"
        return self.labels.cpu() if self.labels.is_cpu or self._host_labels is None else self._host_labels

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
            groups=None if self.groups is None else self.groups[rows],
            temperature=self.temperature,
            **{name: tensor[to_device(rows, tensor.device)] for name, tensor in self._by_row().items()},
            _host_labels=None if self._host_labels is None else self._host_labels[rows],
        )

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        """The copy waits for the device only where it must, whatever `non_blocking` is: Lightning never sets it."""
        device = torch.device(device)
        if device == self.text.device:
            return self
        moved: dict[str, Any] = {name: to_device(tensor, device) for name, tensor in self._by_row().items()}
        return replace(
            self,
            text=replace(self.text, device=device),
            pair=None if self.pair is None else replace(self.pair, device=device),
            **moved,
            _host_labels=None if self.labels is None else self.host_labels,
        )

    def _by_row(self) -> dict[str, Any]:
        tensors = {
            "labels": self.labels,
            "features": self.features,
            "weights": self.weights,
            "teacher_logits": self.teacher_logits,
        }
        return {name: tensor for name, tensor in tensors.items() if tensor is not None}
