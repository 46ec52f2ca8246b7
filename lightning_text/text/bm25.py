"""BM25 scores of a question against every passage of a collection, by the bm25s library."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, pairwise

import numpy as np

from lightning_text.text.tokenizer import LONGEST_TOKEN, Tokenizer, clean

_TOKENIZER = Tokenizer(version=3)  # Stored indexes hold its words, so this version stays.
ARRAYS = {"data": np.float32, "indices": np.int32, "indptr": np.int64}  # A sparse matrix of passages by words


class BM25Matrix:
    def __init__(self, words: Iterable[str], arrays: Mapping[str, np.ndarray], passages: int) -> None:
        import bm25s

        self.word_ids, self.arrays = {word: number for number, word in enumerate(words)}, arrays
        self._scorer = bm25s.BM25(auto_compile=False)
        self._scorer.scores, self._scorer.nonoccurrence_array = {**arrays, "num_docs": passages}, None

    @classmethod
    def of(cls, passages: Iterable[str]) -> "BM25Matrix":
        import bm25s

        word_ids, rows = defaultdict[str, int](count().__next__), _PackedRows()
        for passage in passages:
            rows.append(map(word_ids.__getitem__, words_of(passage) or [""]))
        built = bm25s.BM25(auto_compile=False).build_index_from_ids(list(word_ids.values()), rows, show_progress=False)
        return cls(word_ids, {name: np.asarray(built[name], kind) for name, kind in ARRAYS.items()}, len(rows))

    def scores(self, question: str) -> np.ndarray:
        """[passages]"""
        known = [self.word_ids[word] for word in words_of(question) if word in self.word_ids]
        return self._scorer.get_scores_from_ids(known)


def words_of(text: str) -> list[str]:
    """Without case or punctuation. There is no stemming and no list of stop words, so any language works."""
    tokens = _TOKENIZER.split(clean(text, _TOKENIZER.version).casefold())
    return [token[:LONGEST_TOKEN] for token in tokens if token.isalnum() or any(map(str.isalnum, token))]


class _PackedRows:
    """Each passage's word ids, in a tenth of the memory that lists would take."""

    def __init__(self) -> None:
        self._ids, self._ends = array("i"), array("q", [0])

    def append(self, ids: Iterable[int]) -> None:
        self._ids.extend(ids)
        self._ends.append(len(self._ids))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __iter__(self) -> Iterator[list[int]]:
        return (self._ids[start:end].tolist() for start, end in pairwise(self._ends))
