"""Tokenise a corpus once into flat arrays, cached by fingerprint and memory-mapped."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from lightning_text.data.corpus import Corpus, text_columns
from lightning_text.files import cached_folder, digest
from lightning_text.text.indexer import Indexer, Tokens
from lightning_text.text.tokenizer import Tokenizer

_CACHE_VERSION = 1


def tokenize(corpus: Corpus, tokenizer: Tokenizer) -> tuple[list[str], dict[str, dict[str, Tokens]]]:
    """The corpus's spellings, and the tokens of each split's text columns."""

    def fill(folder: Path) -> None:
        indexer = Indexer(tokenizer)
        for split, table in corpus.splits.items():
            for column in text_columns(table):
                for name, values in indexer(_strings(table[column]))._asdict().items():
                    save_array(folder / f"{split}.{column}.{name}.npy", values)
        (folder / "spellings.json").write_text(json.dumps(indexer.spellings))

    def read(split: str, column: str) -> Tokens:
        paths = (folder / f"{split}.{column}.{name}.npy" for name in Tokens._fields)
        return Tokens(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))

    shape = {split: text_columns(table) for split, table in corpus.splits.items()}
    folder = cached_folder("tokens", digest(corpus.fingerprint, shape, asdict(tokenizer), _CACHE_VERSION), fill)
    tokens = {split: {column: read(split, column) for column in columns} for split, columns in shape.items()}
    return json.loads((folder / "spellings.json").read_text()), tokens


def save_array(path: Path, values: np.ndarray) -> None:
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), values)  # Given a real file, numpy can miss that the disk is full.


def _strings(column: pa.ChunkedArray) -> Iterator[str]:
    for start in range(0, len(column), 2048):
        yield from column.slice(start, 2048).to_pylist()
