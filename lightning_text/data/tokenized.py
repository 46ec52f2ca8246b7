"""Tokenise a corpus once into flat arrays, cached by fingerprint and memory-mapped."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lightning_text.batch import UNKNOWN
from lightning_text.data.corpus import Corpus, text_columns
from lightning_text.data.tokenizer import LONGEST_TOKEN, Tokenizer
from lightning_text.files import cached_folder, digest

_CACHE_VERSION = 1


class Tokens(NamedTuple):
    """One column of texts. See `Text` for the first four fields."""

    forms: NDArray
    sizes: NDArray
    sentence_sizes: NDArray
    sentence_counts: NDArray
    truncated: NDArray  # Row numbers


class _Runs(dict[str, bytes]):
    """The packed forms of each run of non-space characters. Most runs repeat, and a look-up beats the regex."""

    def __init__(self, forms: Callable[[str], array]) -> None:
        self.forms = forms

    def __missing__(self, run: str) -> bytes:
        packed = self.forms(run).tobytes()
        if len(run) <= 30 and len(self) < 200_000:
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
        runs = _Runs(self._number).__getitem__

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


def tokenize(corpus: Corpus, tokenizer: Tokenizer) -> tuple[list[str], dict[str, dict[str, Tokens]]]:
    """The corpus's spellings, and the tokens of each split's text columns."""

    def fill(folder: Path) -> None:
        indexer = Indexer(tokenizer)
        for split, table in corpus.splits.items():
            for column in text_columns(table):
                for name, values in indexer(_strings(table[column]))._asdict().items():
                    np.save(folder / f"{split}.{column}.{name}.npy", values)
        (folder / "spellings.json").write_text(json.dumps(indexer.spellings))

    def read(split: str, column: str) -> Tokens:
        paths = (folder / f"{split}.{column}.{name}.npy" for name in Tokens._fields)
        return Tokens(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))

    shape = {split: text_columns(table) for split, table in corpus.splits.items()}
    folder = cached_folder("tokens", digest(corpus.fingerprint, shape, asdict(tokenizer), _CACHE_VERSION), fill)
    tokens = {split: {column: read(split, column) for column in columns} for split, columns in shape.items()}
    return json.loads((folder / "spellings.json").read_text()), tokens


def _strings(column: pa.ChunkedArray) -> Iterator[str]:
    for start in range(0, len(column), 2048):
        yield from column.slice(start, 2048).to_pylist()
