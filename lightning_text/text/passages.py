"""Long answers as overlapping passages, each short enough for a model to read whole.

An index stores where its passages are, so these rules may change without a new format.
"""

from bisect import bisect_right

import regex

from lightning_text.text.tokenizer import Tokenizer

LONGEST_PASSAGE = 192  # In tokens. One vector for a longer text blurs its details.
# Roughly the word pieces of a pretrained encoder, and never fewer than the words of our own tokeniser
_TOKEN = regex.compile(r"[A-Za-z]{1,6}|[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}]{1,3}|\d{1,2}|\S")
_CHARACTER = regex.compile(r"\S")
_SENTENCE_END = regex.compile(r"[.!?]\s+|[。！？\n]\s*")
_WORD_END = regex.compile(r"\s+")


def passage_spans(text: str, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    """The start and end of each passage, for a model with this tokeniser. Together they cover the text."""
    size = max(1, min(LONGEST_PASSAGE, tokenizer.max_length * 3 // 4))
    if len(text) <= size:
        return [(0, len(text))]
    tokens = [found.start() for found in (_TOKEN if tokenizer.kind == "word" else _CHARACTER).finditer(text)]
    spans, start, first = [], 0, 0  # `first` is the token at `start`.
    while len(tokens) - first > size:
        end = _last_break(text, tokens[first + size // 2], tokens[first + size])
        spans.append((start, end))
        last = bisect_right(tokens, end) - 1
        # The overlap keeps a statement whole in at least one passage.
        start = _last_break(text, tokens[last - size // 4], tokens[last - size // 8])
        first = bisect_right(tokens, start) - 1
    return [*spans, (start, len(text))]


def _last_break(text: str, earliest: int, latest: int) -> int:
    """The last start of a sentence between two places, or else of a word, or else the later place."""
    for pattern in (_SENTENCE_END, _WORD_END):
        if breaks := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return breaks[-1]
    return latest


def duplicate_key(text: str) -> str:
    """Equal for two questions, or two answers, that differ only in case, spacing or their final punctuation."""
    return " ".join(text.casefold().split()).rstrip(".?!。？！ ") or text
