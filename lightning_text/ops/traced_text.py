"""The batch that a model receives in an export: its arrays are inputs of the graph."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.tracing import Tape, fed
from lightning_text.text.feeds import Feed
from lightning_text.text.feeds.base import FeatureValues
from lightning_text.text.feeds.words import TokenArrays, WordIds, WordKeys
from lightning_text.text.lexicon import UNKNOWN


def _no_strings(*arguments: Any) -> Any:
    raise UserError(
        "This model reads its texts as Python strings, and a bundle holds no code to do that. "
        "Use self.embedder(text), text.ids, text.keys, or one of the feeds in lightning_text.text.feeds."
    )


class TracedLexicon:
    spellings = words = property(_no_strings)

    @cached_property
    def distinct_ids(self) -> tuple[Tensor, Tensor]:
        return fed(WordIds(), self)

    @cached_property
    def ids(self) -> Tensor:
        ids, index = self.distinct_ids
        return ids[index]

    @cached_property
    def keys(self) -> Tensor:
        return fed(WordKeys(), self)


@dataclass(eq=False)
class TracedText(Text):
    """All texts of a batch share one lexicon of the batch's own words, so their forms already index distinct words."""

    lexicon: Any
    forms: Any
    sizes: Any
    sentence_sizes: Any
    sentence_counts: Any

    tokens = distinct_words = _no_strings

    def distinct_ids(self) -> tuple[Any, Tensor]:
        ids, index = self.lexicon.distinct_ids
        return ids, index[self.forms]

    def per_word(self, feed: Feed) -> tuple[Any, Tensor]:
        return fed(feed, self.lexicon), self.forms

    def distinct_rows(self) -> tuple["TracedText", Any]:
        return self, torch.arange(self.sizes.shape[0])

    def select(self, rows: Any) -> "TracedText":
        (_, tokens), (_, sentences) = self.layout.select(rows), self.documents.select(rows)
        parts = {"sentence_sizes": self.sentence_sizes[sentences], "sentence_counts": self.sentence_counts[rows]}
        return replace(self, forms=self.forms[tokens], sizes=self.sizes[rows], **parts)

    def stack(self, other: Text) -> "TracedText":
        names = ("forms", "sizes", "sentence_sizes", "sentence_counts")
        parts: dict[str, Any] = {name: torch.cat([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, **parts)

    def cut(self, most: int) -> Text:
        return self._cut(most)

    def keep(self, wanted: Tensor) -> "TracedText":
        layout = self.layout
        sizes = layout.pad(wanted.long()).sum(1)
        emptied = (sizes[layout.rows] == 0) & (layout.positions == 0)
        forms = self.forms.masked_fill(emptied, UNKNOWN)[(wanted | emptied).nonzero()[:, 0]]
        sizes = sizes.clamp(min=1)
        return replace(self, forms=forms, sizes=sizes, sentence_sizes=sizes, sentence_counts=torch.ones_like(sizes))

    def _host(self, tensor: Tensor) -> Tensor:
        return tensor


def traced_batch(tape: Tape) -> Batch:
    """The stand-in for the tape's example."""
    lexicon = tape.sources["lexicon"] = TracedLexicon()

    def traced(name: str) -> TracedText:
        text = tape.sources[name] = TracedText(lexicon, None, None, None, None, _no_strings)
        text.forms, text.sizes, text.sentence_sizes, text.sentence_counts = fed(TokenArrays(), text)
        return text

    text = traced("text")
    batch = Batch(text, None, torch.arange(text.sizes.shape[0]))  # type: ignore[arg-type]
    if tape.rows.pair is not None:
        batch.pair, batch.both = traced("pair"), traced("both")
    if tape.rows.features is not None:
        tape.sources["features"] = tape.rows.features
        batch.features = fed(FeatureValues(), tape.rows.features)
    return batch
