"""Tokenise a corpus once into flat arrays, cached by fingerprint and memory-mapped."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from lightning_text.data.bulk_indexer import BulkIndexer
from lightning_text.data.corpus import Corpus, text_columns
from lightning_text.store.files import cached_folder, digest
from lightning_text.text.indexer import Indexer, Tokens
from lightning_text.text.tokenizer import Tokenizer

_CACHE_VERSION = 1
_BYTES_AT_ONCE = 2**22


def tokenize(corpus: Corpus, tokenizer: Tokenizer) -> tuple[list[str], dict[str, dict[str, Tokens]]]:
    """The corpus's spellings, and the tokens of each split's text columns."""

    def fill(folder: Path) -> None:
        indexer = (BulkIndexer if tokenizer.kind == "word" else Indexer)(tokenizer)
        for split, table in corpus.splits.items():
            for column in text_columns(table):
                _save_tokens(folder, f"{split}.{column}", map(indexer, _pieces(table[column])))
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


def _save_tokens(folder: Path, stem: str, pieces: Iterator[Tokens]) -> None:
    """The forms go to disk as they come. An .npy header has room for any length, so it is written again at the end."""
    others: dict[str, list[np.ndarray]] = {name: [np.zeros(0, np.int64)] for name in Tokens._fields[1:]}
    header, rows, total = {"descr": np.dtype(np.int32).str, "fortran_order": False}, 0, 0
    with (folder / f"{stem}.forms.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (0,)})
        for piece in pieces:
            file.write(piece.forms.tobytes())
            for name, values in zip(others, piece._replace(truncated=piece.truncated + rows)[1:]):
                others[name].append(values)
            rows, total = rows + len(piece.sizes), total + len(piece.forms)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (total,)})
    for name, parts in others.items():
        save_array(folder / f"{stem}.{name}.npy", np.concatenate(parts))


def _pieces(column: pa.ChunkedArray) -> Iterator[list[str]]:
    rows = max(_BYTES_AT_ONCE * len(column) // max(column.nbytes, 1), 1)
    return (column.slice(start, rows).to_pylist() for start in range(0, len(column), rows))
