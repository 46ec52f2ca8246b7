"""Dividing a text that is too long for an encoder into windows of whole sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import regex

# Unlike `split_sentences`, this also divides quotations and brackets, which may run on for a page.
_BETWEEN_SENTENCES = regex.compile(
    r"""
    (?:
        (?: [\p{Sentence_Terminal}--[.]] | (?<!\b(?:\p{L}|Mr|Mrs|Ms|Dr|St)) \. )
        [\p{Close_Punctuation}\p{Final_Punctuation}"']* (?: \s | <br\s*/?> | (?<=[^\x00-\x7f]) )
        | \n[\x20\t\r]*\n | <br\s*/?>
    )
    (?: \s | <br\s*/?> )*
    """,
    regex.VERBOSE | regex.V1,
)


def sentence_starts(text: str) -> list[int]:
    """The character at which each sentence after the first begins."""
    return [found.end() for found in _BETWEEN_SENTENCES.finditer(text) if found.end() < len(text)]


def divide(size: int, sentences: Sequence[int], words: Sequence[int], least: int, most: int) -> list[slice]:
    """Consecutive windows over `size` pieces, given the sorted pieces at which sentences and words begin.

    A window takes whole sentences until it has `least` pieces, and never has more than `most`. A sentence that is
    longer than that is divided into parts of about equal size, between words if possible.
    """
    ends, windows, start = [*sentences, size], list[slice](), 0
    while start < size:
        enough = ends[bisect_left(ends, min(start + least, size))]
        if enough <= start + most:
            end = enough
        elif (end := _last_within(ends, start, start + most)) == start:
            parts = -(-(enough - start) // most)
            even = start + -(-(enough - start) // parts)
            between_words = _last_within(words, start, even)
            end = between_words if between_words > start else even
        windows.append(slice(start, end))
        start = end
    return windows or [slice(0, 0)]


def _last_within(places: Sequence[int], start: int, end: int) -> int:
    """The last of the sorted places from `start` to `end`, or else `start`."""
    index = bisect_right(places, end)
    return max(places[index - 1], start) if index else start
