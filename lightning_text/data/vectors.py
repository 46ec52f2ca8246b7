"""Pretrained word vectors: found by path or name, parsed once, memory-mapped, and looked up by word."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.data import download
from lightning_text.data.corpus_cache import stamps
from lightning_text.data.hub_models import cache_first
from lightning_text.data.vector_files import Block, read_blocks
from lightning_text.errors import UserError
from lightning_text.store.files import atomic_path, cached_folder, digest
from lightning_text.text.scripts import fold_case
from lightning_text.text.tokenizer import NEWEST_VERSION
from lightning_text.text.vocabulary import Vocabulary

_PARSER_VERSION = 1
_GLOVE = {"6B": (50, 100, 200, 300), "42B.300d": (300,), "840B.300d": (300,), "twitter.27B": (25, 50, 100, 200)}
NAMED = {
    name: download.File(f"{name}.txt", f"https://nlp.stanford.edu/data/glove.{archive}.zip", member=f"{name}.txt")
    for archive, widths in _GLOVE.items()
    for name in (f"glove.{archive.removesuffix('.300d')}.{width}d" for width in widths)
} | {"spacy_lg": download.File("spacy_lg.300d.txt")}


@dataclass(frozen=True)
class Vectors:
    name: str  # Short, and free of machine paths: it goes into results.
    words: list[str] = field(repr=False)  # In file order; no repeats, none with whitespace.
    matrix: np.ndarray = field(repr=False)  # [words, width], float32, memory-mapped.


def load_vectors(name: str) -> Vectors:
    """Load a vector file, one of `NAMED`, or `hf:<encoder>` (the whole words of its input embeddings)."""
    if name.startswith("hf:"):
        encoder = name.removeprefix("hf:")
        local = Path(encoder).expanduser()
        if encoder and local.is_dir():
            return _cached(f"hf:{local.resolve().name}", stamps([local]), lambda: _encoder_blocks(str(local)))
        return _cached(name, name, lambda: _encoder_blocks(encoder))
    if name == "spacy_lg" and not download.find("vectors", NAMED[name]) and (spec := find_spec("en_core_web_lg")):
        return _cached(name, stamps([Path(spec.origin or "")]), _spacy_blocks)
    path = _named_file(name) if name in NAMED else Path(name).expanduser()
    if not path.is_file():
        close = get_close_matches(name, NAMED)
        raise UserError(
            f"--data.vectors {name!r} is not a file or a known name. "
            + (f"Did you mean {' or '.join(close)}?" if close else f"Give a file, hf:<encoder> or: {', '.join(NAMED)}.")
        )
    return _cached(name if name in NAMED else path.name.removesuffix(".gz"), stamps([path]), lambda: read_blocks(path))


def _named_file(name: str) -> Path:
    try:
        return download.fetch("vectors", NAMED[name])
    except download.DownloadError as error:
        reasons: list[object] = [error]
        if name == "spacy_lg":
            reasons.append("spaCy's model is not installed (pip install spacy && spacy download en_core_web_lg)")
        raise download.unavailable(name, "vectors", [NAMED[name]], reasons) from error


def _cached(name: str, key: object, read: Callable[[], Iterable[Block]]) -> Vectors:
    def fill(folder: Path) -> None:
        seen: dict[str, None] = {}
        with atomic_path(folder / "matrix.f32") as path, path.open("wb") as output:
            for words, matrix in read():
                keep = []
                for row, word in enumerate(words):
                    if word not in seen and word.split() == [word]:
                        seen[word] = None
                        keep.append(row)
                output.write(matrix[keep].astype("<f4").tobytes())
        if not seen:
            raise UserError(f"--data.vectors {name} holds no word vectors. Check the file.")
        (folder / "words.txt").write_bytes("\n".join(seen).encode())

    folder = cached_folder("vectors", digest(_PARSER_VERSION, key), fill)
    words = (folder / "words.txt").read_bytes().decode().split("\n")
    # Copy-on-write: torch wants writable arrays, and the cache must not change.
    return Vectors(name, words, np.memmap(folder / "matrix.f32", np.float32, mode="c").reshape(len(words), -1))


def _spacy_blocks() -> Iterator[Block]:
    import en_core_web_lg

    vocab = en_core_web_lg.load().vocab
    entries = sorted(vocab.vectors.key2row.items(), key=lambda entry: entry[1])  # Rows are in frequency order.
    for start in range(0, len(entries), 4096):
        keys, rows = zip(*entries[start : start + 4096])
        yield [vocab.strings[key] for key in keys], np.asarray(vocab.vectors.data[list(rows)])


def _encoder_blocks(encoder: str) -> Iterator[Block]:
    from transformers import AutoModel, AutoTokenizer

    def load(place: str) -> tuple[Any, Any]:
        tokenizer = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # Without its files a tokeniser still loads.
            raise ValueError("Its tokeniser has no vocabulary.")
        return tokenizer, AutoModel.from_pretrained(place, trust_remote_code=False)

    try:
        tokenizer, model = cache_first(encoder, load)
    except (OSError, ValueError) as error:
        raise UserError(
            f"--data.vectors hf:{encoder} could not be loaded: {str(error).partition(chr(10))[0]} "
            "Check the name and the network, or give the path of a downloaded model after hf:."
        ) from error
    table = model.get_input_embeddings().weight.detach().float().numpy()
    ids = sorted(set(range(min(len(tokenizer), len(table)))) - set(tokenizer.all_special_ids))
    words = [tokenizer.decode([i]).strip() for i in ids]
    # A whole word is one that, after a space, comes out as that one token: true of any subword scheme.
    lead, *encoded = tokenizer(["a", *(f"a {word}" for word in words)], add_special_tokens=False)["input_ids"]
    whole = {i: word for i, word, tokens in zip(ids, words, encoded) if tokens == [*lead, i]}
    yield list(whole.values()), table[list(whole)]


class Pretrained:
    """A table of pretrained vectors, looked up as written and then ignoring case."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        rows = range(len(vectors.words))
        # Reversed, so that of several casings the commonest stands for the lower-case word.
        self.rows = dict(zip(map(str.lower, reversed(vectors.words)), reversed(rows)))
        self.rows.update(zip(vectors.words, rows))
        self._folded: dict[str, int] = {}
        for row, word in enumerate(vectors.words):
            if not word.isascii():
                self._folded.setdefault(fold_case(word, NEWEST_VERSION), row)

    def row(self, word: str) -> int:
        """Where the word's vector is, or -1."""
        row = self.rows.get(word, self.rows.get(word.lower()))
        if row is not None:
            return row
        folded = fold_case(word, NEWEST_VERSION)
        return self._folded.get(folded, self.rows.get(folded, -1))

    def table(self, words: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A vector for each word (zero if it has none), and which were found."""
        rows = np.array([self.row(word) for word in words], dtype=np.int64)
        found = torch.from_numpy(rows >= 0)
        table = torch.from_numpy(np.asarray(self.vectors.matrix[rows], dtype=np.float32))
        return table.masked_fill_(~found[:, None], 0), found

    def extra_words(self, vocabulary: Vocabulary, spellings: Sequence[str], limit: int) -> list[str]:
        """Up to `limit` words with a vector but no trained row: those in `spellings`, then the commonest."""
        known = set(map(vocabulary.identity, vocabulary.words))
        extra: list[str] = []
        for source in (spellings, self.vectors.words):
            for spelling in source:
                if len(extra) == limit:
                    return extra
                word = spelling if spelling in self.rows and not vocabulary.lowercase else spelling.lower()
                if (identity := vocabulary.identity(word)) not in known and self.row(word) >= 0:
                    known.add(identity)
                    extra.append(word)
        return extra
