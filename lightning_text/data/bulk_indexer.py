"""What an `Indexer` gives for words, several times faster on many texts: Python sees each distinct run only once."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.text.indexer import Runs, Tokens
from lightning_text.text.lexicon import UNKNOWN, Indices
from lightning_text.text.tokenizer import LONGEST_TOKEN, Tokenizer
from lightning_text.text.tokens import spans


class BulkIndexer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        # Every token gets a draft number, but only those up to a text's last sentence that is read get a form.
        self._drafts: dict[str, int] = defaultdict(count(UNKNOWN + 1).__next__, {"": UNKNOWN})
        self._forms = np.array([UNKNOWN], dtype=np.int32)
        self._runs = Runs(self._drafted)

    @property
    def spellings(self) -> list[str]:
        words, formed = list(self._drafts), np.flatnonzero(self._forms >= 0)
        return [words[draft][:LONGEST_TOKEN] for draft in formed[np.argsort(self._forms[formed])].tolist()]

    def __call__(self, texts: Sequence[str]) -> Tokens:
        documents, too_long = zip(*map(self.tokenizer.sentences, texts))
        drafts, sizes = self._split(list(chain.from_iterable(documents)))
        counts, most = np.array(list(map(len, documents))), self.tokenizer.max_length
        rows, starts = np.repeat(np.arange(len(texts)), counts), np.cumsum(sizes) - sizes
        totals = np.bincount(rows, sizes, len(texts)).astype(np.int64)
        room = most - (starts - (np.cumsum(totals) - totals)[rows])
        read, kept = (room > 0) | ((room == 0) & ~np.array(too_long)[rows]), room.clip(0, sizes)
        self._number(drafts if read.all() else drafts[spans(starts[read], sizes[read])])
        forms = self._forms[drafts if (kept == sizes).all() else drafts[spans(starts, kept)]]

        lengths, counts = totals.clip(max=most), np.bincount(rows[kept > 0], minlength=len(texts))
        empty = lengths == 0  # Such a text is one sentence of one unknown token.
        forms = np.insert(forms, np.cumsum(lengths)[empty], UNKNOWN)
        sentence_sizes = np.insert(kept[kept > 0], np.cumsum(counts)[empty], 1)
        return Tokens(
            forms, lengths + empty, sentence_sizes, counts + empty, np.flatnonzero((totals > most) | too_long)
        )

    def _drafted(self, run: str) -> array:
        tokens = (token for part in run.split() for token in self.tokenizer.split(part))  # At non-ASCII spaces
        return array("i", map(self._drafts.__getitem__, tokens))

    def _split(self, sentences: list[str]) -> tuple[np.ndarray, Indices]:
        """The tokens' draft numbers, and how many each sentence has."""
        by_sentence = pc.ascii_split_whitespace(pa.array(sentences, pa.large_string()))
        runs = by_sentence.flatten().dictionary_encode()
        packed = list(map(self._runs.__getitem__, runs.dictionary.to_pylist()))
        lengths, index = np.fromiter(map(len, packed), np.int64, len(packed)) // 4, runs.indices.to_numpy()
        sizes = lengths[index]
        drafts = np.frombuffer(b"".join(packed), np.int32)[spans((np.cumsum(lengths) - lengths)[index], sizes)]
        return drafts, np.diff(np.concatenate([[0], np.cumsum(sizes)])[by_sentence.offsets.to_numpy()])

    def _number(self, drafts: np.ndarray) -> None:
        """Give those that have no form the next ones, in the order in which they appear."""
        self._forms = np.pad(self._forms, (0, len(self._drafts) - len(self._forms)), constant_values=-1)
        new = pc.unique(pa.array(drafts[self._forms[drafts] < 0])).to_numpy()
        self._forms[new] = self._forms.max() + 1 + np.arange(len(new))
