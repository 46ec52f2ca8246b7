"""The feed that reads texts as a Hugging Face tokeniser does."""

from dataclasses import dataclass
from typing import Any

from lightning_text.text.feeds.pieces import WordPieces


def pieces_feed(tokenizer: Any, max_pieces: int, **windows: Any) -> WordPieces:
    if not tokenizer.is_fast:
        return PythonTokenizer("", max_pieces, tokenizer.pad_token_id, code=tokenizer, **windows)
    description = tokenizer.backend_tokenizer.to_str()
    return WordPieces(description, max_pieces, tokenizer.pad_token_id, tokenizer.truncation_side, **windows)


@dataclass
class _Encoding:
    """What a fast tokeniser gives, except that no piece knows its characters. So windows are of equal size."""

    ids: list[int]
    type_ids: list[int]
    sequence_ids: list[int | None]
    overflowing: bool

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        return [(0, 0)] * len(self)

    @property
    def word_ids(self) -> list[int]:
        return [0] * len(self)


@dataclass(eq=False)
class PythonTokenizer(WordPieces):
    """For the few encoders that have no tokenizer.json. They train and predict, but cannot be exported."""

    code: Any = None

    def encode(self, *row: str) -> _Encoding:
        settings = {"split_special_tokens": True, "verbose": False}
        wanted = settings | {"return_token_type_ids": True, "return_special_tokens_mask": True}
        texts = [[text] for text in row]  # Unless it is in a batch, an empty second text counts as none.
        found = self.code(*texts, **wanted)
        if cut := not self.max_text_pieces and len(found.input_ids[0]) > self.max_pieces:
            found = self.code(*texts, truncation="longest_first", max_length=self.max_pieces, **wanted)
        first = len(self.code(row[0], add_special_tokens=False, **settings).input_ids)
        owners: list[int | None] = []
        for special in found.special_tokens_mask[0]:
            owners.append(None if special else int(first <= 0))
            first -= not special
        return _Encoding(found.input_ids[0], found.token_type_ids[0], owners, cut)
