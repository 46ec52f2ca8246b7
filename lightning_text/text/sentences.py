"""Sentence splitting by sentencex, guarded against the texts on which it panics or takes quadratic time."""

from collections.abc import Iterator

import regex
import sentencex

# sentencex panics on an initial whose full stop follows a space of several bytes, as in "plan B\u00a0.".
_WIDE_SPACE = regex.compile(r"[^\S\x00-\x7f](?=\.)(?<=(?<![^\s./])[A-Z]\s+)")
# For each stop, quote or bracket it may scan the whole paragraph. Prose rarely has this many in one.
MOST_MARKS = 4000
_MARK = r"\p{Sentence_Terminal}\p{Quotation_Mark}\p{Open_Punctuation}`…"
_MANY_MARKS = regex.compile(rf"(?:[^{_MARK}]*+[{_MARK}]){{{MOST_MARKS}}}\S{{0,100}}")
_ASCII_MARKS = regex.findall(f"[{_MARK}]", "".join(map(chr, range(128))))  # Quicker to count than to match
_SHORT = 10_000  # Characters, which are quick to split whatever they hold


def split_sentences(text: str) -> list[str]:
    """The text's sentences. White space aside, they add up to the text."""
    if not text.isascii():
        # sentencex counts bytes, and treats a vertical tab as it does these spaces. So no boundary moves.
        text = _WIDE_SPACE.sub(lambda space: "\v" * len(space[0].encode()), text)
    if len(text) <= _SHORT or (text.isascii() and sum(map(text.count, _ASCII_MARKS)) < MOST_MARKS):
        return sentencex.segment("en", text)
    return [sentence for part in _parts(text) for sentence in sentencex.segment("en", part)]


def _parts(text: str) -> Iterator[str]:
    """Parts of at most about `MOST_MARKS` marks. They end between paragraphs where they can."""
    start = 0
    while crowded := _MANY_MARKS.match(text, start):
        paragraph_end = text.rfind("\n\n", start + 1, crowded.end())
        end = crowded.end() if paragraph_end < 0 else paragraph_end
        yield text[start:end]
        start = end
    yield text[start:]
