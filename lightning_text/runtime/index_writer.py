"""Writing a collection's files, a chunk of rows at a time, so that neither its text nor its vectors are in memory."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lightning_text.progress_lines import Progress
from lightning_text.readers.inputs import InputRow
from lightning_text.runtime import index_files as files
from lightning_text.runtime.bundle import BundlePredictor
from lightning_text.text.bm25 import BM25Matrix
from lightning_text.text.passages import duplicate_key, passage_spans
from lightning_text.text.search import unit_vectors
from lightning_text.text.tokenizer import Tokenizer

_CHUNK = 2048  # Passages that are sorted by length and encoded together


@dataclass
class Counts:
    answers: int = 0
    passages: int = 0
    empty: int = 0  # Rows that were left out
    repeated: int = 0


class EarlierVectors:
    """The vectors of an earlier index by the same model, found by the hash of a passage's text."""

    def __init__(self, folder: Path) -> None:
        hashes = np.fromfile(folder / files.PASSAGE_HASHES, np.int64)
        self._order, self._path = np.argsort(hashes), folder / files.VECTORS
        self._hashes, self._bytes = hashes[self._order], self._path.stat().st_size // len(hashes)

    def find(self, hashes: list[int]) -> dict[int, bytes]:
        places = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        found = {}
        with self._path.open("rb") as file:
            for place in places[self._hashes[places] == hashes]:
                file.seek(self._order[place] * self._bytes)
                found[int(self._hashes[place])] = file.read(self._bytes)
        return found


def write_rows(folder: Path, rows: Iterable[InputRow], tokenizer: Tokenizer) -> Counts:
    """The answers and their passages. This comes first, so that a fault in the input is found before any encoding."""
    counts = Counts()
    with ExitStack() as stack:
        names = (files.ROWS, files.ROW_STARTS, files.PASSAGE_STARTS, files.PASSAGES)
        lines, row_starts, passage_starts, passages = (stack.enter_context((folder / n).open("wb")) for n in names)
        _write(row_starts, 0)
        _write(passage_starts, 0)
        for number, row in _distinct(rows, counts):
            spans = passage_spans(row.text, tokenizer)
            counts.answers, counts.passages = counts.answers + 1, counts.passages + len(spans)
            lines.write(json.dumps({"index": number, "text": row.text, "columns": row.fields}).encode() + b"\n")
            _write(passages, spans)
            _write(row_starts, lines.tell())
            _write(passage_starts, counts.passages)
    return counts


def write_vectors(folder: Path, model: BundlePredictor, earlier: EarlierVectors | None, total: int) -> int:
    """From the files of `write_rows`, which has `total` passages. Returns how many had to be encoded."""
    passages, progress, done, encoded = _passages(folder), Progress(), 0, 0
    with (folder / files.PASSAGE_HASHES).open("wb") as hash_file, (folder / files.VECTORS).open("wb") as vector_file:
        while chunk := list(islice(passages, _CHUNK)):
            hashes = list(map(_hash, chunk))
            vectors = earlier.find(hashes) if earlier else {}
            if new := {key: passage for key, passage in zip(hashes, chunk) if key not in vectors}:
                vectors.update(zip(new, map(np.ndarray.tobytes, unit_vectors(model.embed(list(new.values()))))))
            _write(hash_file, hashes)
            vector_file.writelines(vectors[key] for key in hashes)
            done, encoded = done + len(chunk), encoded + len(new)
            progress(f"Indexed {done:,} of {total:,} passages.")
    return encoded


def write_bm25(folder: Path) -> None:
    """From the files of `write_rows`. It is always done afresh, since any new row changes every IDF."""
    matrix = BM25Matrix.of(_passages(folder))
    (folder / files.BM25_WORDS).write_text(json.dumps(list(matrix.word_ids)), encoding="ascii")
    for name, file in files.BM25_ARRAYS.items():
        (folder / file).write_bytes(matrix.arrays[name].data)


def _distinct(rows: Iterable[InputRow], counts: Counts) -> Iterator[tuple[int, InputRow]]:
    """The first row of each answer, with its number among all rows."""
    seen: set[int] = set()
    for number, row in enumerate(rows):
        if not row.text.strip():
            counts.empty += 1
        elif (key := _hash(duplicate_key(row.text))) in seen:
            counts.repeated += 1
        else:
            seen.add(key)
            yield number, row


def _passages(folder: Path) -> Iterator[str]:
    starts, spans = (np.fromfile(folder / name, np.int64) for name in (files.PASSAGE_STARTS, files.PASSAGES))
    with (folder / files.ROWS).open("rb") as lines:
        for answer, line in enumerate(lines):
            text = json.loads(line)["text"]
            for start, end in spans.reshape(-1, 2)[starts[answer] : starts[answer + 1]].tolist():
                yield text[start:end]


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)


def _write(file: BinaryIO, numbers: Any) -> None:
    file.write(np.asarray(numbers, np.int64).tobytes())
