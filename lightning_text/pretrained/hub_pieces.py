"""The feed that reads texts as a Hugging Face tokeniser does."""

from dataclasses import dataclass
from typing import Any

from lightning_text.text.feeds.pieces import WordPieces
from lightning_text.text.tokens import TokenizedTexts


def pieces_feed(tokenizer: Any, max_pieces: int) -> WordPieces:
    if not tokenizer.is_fast:
        return PythonTokenizer("", max_pieces, tokenizer.pad_token_id, code=tokenizer)
    description = tokenizer.backend_tokenizer.to_str()
    return WordPieces(description, max_pieces, tokenizer.pad_token_id, tokenizer.truncation_side)


@dataclass(eq=False)
class PythonTokenizer(WordPieces):
    """For the few encoders that have no tokenizer.json. They train and predict, but cannot be exported."""

    code: Any = None

    def rows(self, *sides: TokenizedTexts) -> list[tuple[Any, Any, bool]]:
        settings = {"truncation": "longest_first", "split_special_tokens": True, "return_token_type_ids": True}
        strings, most = self.strings(*sides), self.max_pieces
        found, longer = (self.code(*strings, max_length=length, **settings) for length in (most, most + 1))
        return list(zip(found.input_ids, found.token_type_ids, (len(ids) > most for ids in longer.input_ids)))
