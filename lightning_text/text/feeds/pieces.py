"""The feed of a Hugging Face encoder, which reads the raw strings with a tokeniser of its own."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from lightning_text.text.feeds.base import Feed
from lightning_text.text.lexicon import Indices
from lightning_text.text.scripts import without_variants
from lightning_text.text.tokenizer import LONGEST_TOKEN
from lightning_text.text.tokens import TokenizedTexts


@dataclass(eq=False)
class WordPieces(Feed):
    """Piece ids, segment ids and the mask, each [B, L] and padded on the right; then which rows were cut."""

    tokenizer: str  # The contents of a tokenizer.json
    max_pieces: int
    padding: int
    cut_side: str = "right"

    @cached_property
    def _uncut(self) -> Any:
        return self._load()

    @cached_property
    def _cutting(self) -> Any:
        tokenizer = self._load()
        tokenizer.enable_truncation(self.max_pieces, direction=self.cut_side)
        return tokenizer

    def __getstate__(self) -> dict[str, Any]:
        # A copy of the library's tokeniser forgets how it treats special tokens.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __call__(self, *sides: TokenizedTexts) -> tuple[Indices, Indices, Indices, np.ndarray]:
        rows = self.rows(*sides)
        sizes = np.array([len(ids) for ids, _, _ in rows])
        mask = np.arange(sizes.max()) < sizes[:, None]
        ids, segments = np.full(mask.shape, self.padding), np.zeros(mask.shape, dtype=np.int64)
        ids[mask], segments[mask] = (np.concatenate([row[part] for row in rows]) for part in (0, 1))
        return ids, segments, mask.astype(np.int64), np.array([cut for _, _, cut in rows])

    def truncated(self, outputs: Any) -> np.ndarray:
        return outputs[-1]

    def rows(self, *sides: TokenizedTexts) -> list[tuple[Any, Any, bool]]:
        """Each row's piece ids and segment ids, and whether it was cut."""
        return [(found.ids, found.type_ids, bool(found.overflowing)) for found in self.encodings(*sides)]

    def encodings(self, *sides: TokenizedTexts) -> list[Any]:
        return [self._cutting.encode(*row) for row in zip(*self.strings(*sides))]

    def strings(self, *sides: TokenizedTexts) -> list[list[str]]:
        paired, version = len(sides) > 1, sides[0].lexicon.version
        return [[self._shortened(without_variants(text, version), paired) for text in side.strings()] for side in sides]

    def _load(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A "[SEP]" in a user's text is text, not a separator.
        return tokenizer

    def _shortened(self, text: str, paired: bool) -> str:
        """Cut a text to a little more than can be read. The tokeniser's own cut of a pair takes quadratic time."""
        text = text[: self.max_pieces * LONGEST_TOKEN].encode(errors="ignore").decode()  # Lone surrogates would raise.
        if not (paired and self.tokenizer and len(text) > self.max_pieces):
            return text
        offsets = self._uncut.encode(text, add_special_tokens=False).offsets
        return text[: offsets[self.max_pieces][1]] if len(offsets) > self.max_pieces else text
