"""Put tokens back together as their text was written, so that "don't" and Chinese gain no spaces."""

import regex

from lightning_text.text.scripts import SEPARATORS, UNSPACED, without_variants
from lightning_text.text.tokenizer import NEWEST_VERSION, SPACE, clean

_UNSPACED = regex.compile(rf"[{UNSPACED.pattern}\u3000-\u303f\uff00-\uffef]", regex.V1)
_SEARCHED = 1_000_000  # Characters


def spaces_before(tokens: list[str], text: str) -> list[bool]:
    """Whether each token has white space before it. The tokens may be only some of the text's."""
    text = text[:_SEARCHED]
    # Our tokeniser reads the cleaned text; a pretrained encoder's reads it nearly as it is. Both depend on the version.
    readings = (clean(text, NEWEST_VERSION), clean(text), without_variants(text, NEWEST_VERSION), text)
    return next(filter(None, (_follow(tokens, reading) for reading in readings)), None) or _guess(tokens)


def _follow(tokens: list[str], text: str) -> list[bool] | None:
    spaces, end = [], 0
    for token in tokens:
        word = "" if token == SPACE else token
        start = text.find(word, end)
        if start < 0:
            return None
        spaces.append(any(gap.isspace() or gap in SEPARATORS for gap in text[end:start]))
        end = start + len(word)
    return spaces


def _guess(tokens: list[str]) -> list[bool]:
    return [not _UNSPACED.search(before[-1:] + token[:1]) for before, token in zip(["", *tokens], tokens)]
