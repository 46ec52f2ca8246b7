"""Strings to numbered tokens."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightning_text.text.lexicon import UNKNOWN
from lightning_text.text.tokenizer import LONGEST_TOKEN, Tokenizer


class Tokens(NamedTuple):
    """One column of texts. See `TokenizedTexts` for the first four fields."""

    forms: NDArray
    sizes: NDArray
    sentence_sizes: NDArray
    sentence_counts: NDArray
    truncated: NDArray  # Row numbers


class Runs(dict[str, bytes]):
    """The packed forms of each run of non-space characters. Most runs repeat, and a look-up beats the regex."""

    def __init__(self, forms: Callable[[str], array]) -> None:
        self.forms = forms

    def __missing__(self, run: str) -> bytes:
        packed = self.forms(run).tobytes()
        if len(run) <= 30 and len(self) < 500_000:
            self[run] = packed
        return packed


class Indexer:
    """Tokenises columns, numbering each distinct token as it first appears."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.forms: dict[str, int] = defaultdict(count(UNKNOWN + 1).__next__, {"": UNKNOWN})

    @property
    def spellings(self) -> list[str]:
        return [word[:LONGEST_TOKEN] for word in self.forms]

    def __call__(self, texts: Iterable[str]) -> Tokens:
        forms = array("i")
        sizes, sentence_sizes, sentence_counts, truncated = (array("q") for _ in range(4))
        runs = Runs(self._number).__getitem__

        def by_runs(sentence: str) -> array:
            return array("i", b"".join(map(runs, sentence.split())))

        for row, text in enumerate(texts):
            sentences, cut = self.tokenizer(text, by_runs if self.tokenizer.kind == "word" else self._number)
            sentences = sentences or [array("i", [UNKNOWN])]
            before = len(forms)
            forms.frombytes(b"".join(sentences))
            sizes.append(len(forms) - before)
            sentence_sizes.extend(map(len, sentences))
            sentence_counts.append(len(sentences))
            if cut:
                truncated.append(row)
        return Tokens(*(np.asarray(part) for part in (forms, sizes, sentence_sizes, sentence_counts, truncated)))

    def _number(self, text: str) -> array:
        return array("i", map(self.forms.__getitem__, self.tokenizer.split(text)))
