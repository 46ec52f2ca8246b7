"""The base of models that read raw text with the tokeniser of a Hugging Face encoder."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.models.base import Model
from lightning_text.ops.batch import Text
from lightning_text.pretrained import hub_encoder
from lightning_text.store.migrations import options_added_since
from lightning_text.text.feeds.pieces import WordPieces

log = logging.getLogger(__name__)


class HubModel(Model):
    """Its `encoder` option names the encoder. `build_layers` makes its `tokenizer`, and its feed `pieces`."""

    cut_at_max_length = False
    tokenizer: Any
    pieces: WordPieces
    joined = False  # Whether the texts of a pair are read as one sequence

    def __init__(
        self, long_texts: Literal["whole", "cut"] = "whole", max_text_pieces: int = 50_000, **kwargs: Any
    ) -> None:
        """Set how much of a text is read.

        Args:
            long_texts: What becomes of a text of more than --data.max_length word pieces: it is read whole, or cut.
            max_text_pieces: Even a text that is read whole is cut after this many word pieces.
        """
        super().__init__(**kwargs)

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        source = self.options["encoder"]
        folder = Path(source).expanduser()
        return {"name": folder.resolve().name if folder.is_dir() else source, "files": hub_encoder.fetch_files(source)}

    @property
    def piece_rows(self) -> Tensor:
        """The input table: a vector for each word piece."""
        raise NotImplementedError

    def load_pretrained(self) -> None:
        raise NotImplementedError

    @property
    def max_pieces(self) -> int:
        """Where reading stops."""
        return max(self.pieces.max_pieces, self.pieces.max_text_pieces or 0)

    def initialize(self, data: TextDataModule) -> None:
        self.load_pretrained()
        if cut := self.count_truncated(data.split("train")):
            log.warning("Training rows cut at %d word pieces: %s.", self.max_pieces, f"{cut:,}")

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.options.update(options_added_since(type(self), checkpoint["hyper_parameters"]))
        super().on_load_checkpoint(checkpoint)

    def count_truncated(self, split: Split) -> int:
        total = 0
        for batch in split.batches():
            inputs = [batch.texts] if self.joined else [(text,) for text in batch.texts]
            cuts = (map(self.pieces.cuts, *self.pieces.strings(*texts)) for texts in inputs)
            total += sum(map(any, zip(*cuts)))
        return total

    def pretrained(self) -> list[str]:
        return [self.assets["name"]]

    def by_word(self, shares: Tensor, *texts: Text) -> Iterator[tuple[list[str], Tensor]]:
        """For each text of one row: its words, and the sum of their pieces' shares. Only a fast tokeniser can tell.

        `shares` has a value for each piece of each window, special tokens included.
        """
        if not self.tokenizer.is_fast:
            return
        row = [text for (text,) in self.pieces.strings(*texts)]
        found = self.pieces.encode(*row)
        places = np.concatenate([np.arange(len(found))[window] for window in self.pieces.windows(found, row)[0]])
        owners, word_ids, offsets = found.sequence_ids, found.word_ids, found.offsets
        for side, text in enumerate(row):
            spans: dict[int, list[int]] = {}
            totals: dict[int, float] = {}
            for place, share in sorted(zip(places.tolist(), shares.tolist())):
                if owners[place] == side:
                    word = word_ids[place]
                    spans.setdefault(word, list(offsets[place]))[1] = offsets[place][1]
                    totals[word] = totals.get(word, 0) + share
            words = [text[start:end].strip() for start, end in spans.values()]
            yield words, torch.tensor(list(totals.values()), dtype=shares.dtype)
