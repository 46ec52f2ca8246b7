"""Whether a class is so rare that accuracy would reward ignoring it. No torch here."""

import numpy as np

from lightning_text.data.corpus import Corpus
from lightning_text.store.migrations import applies

_RATIO = 8  # Below 9, so that a sample of data with 9 rows to 1 counts too
_STRAY_ROWS = 10  # Among several real classes, one with fewer rows is a stray that no metric can judge.


def is_imbalanced(corpus: Corpus) -> bool:
    """Never for built-in data, whose customary metric is that of its published results."""
    if corpus.task not in ("classification", "nli") or corpus.multilabel:
        return False
    if corpus.reader_version is None or not applies("imbalance", corpus.reader_version):
        return False
    # Over all splits, so that every fold and sample of the data gets the same answer
    counts = np.bincount(np.concatenate([table["label"].to_numpy() for table in corpus.splits.values()]))
    counts = np.sort(counts[counts > 0])[::-1]
    real = counts[: max(np.count_nonzero(counts >= _STRAY_ROWS), 2)]
    return bool(real[0] >= _RATIO * real[-1])
