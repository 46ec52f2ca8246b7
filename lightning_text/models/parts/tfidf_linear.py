"""Sparse TF-IDF vectors, and logistic regression on them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from lightning_text.ops.batch import Text
from lightning_text.text.lexicon import Indices
from lightning_text.text.word_counts import Grams, Statistics


def tfidf(text: Text, known: Statistics, gaps: Sequence[int]) -> tuple[np.ndarray, Indices, Indices]:
    """Values, columns and row starts, as in a CSR matrix: (1 + log count) * (1 + idf), each row of unit length."""
    grams, width = Grams.of(text, gaps), max(len(known), 1)
    found = known.find(grams.keys)
    cells, counts = np.unique((grams.rows * width + found)[found >= 0], return_counts=True)
    rows, columns = np.divmod(cells, width)
    values = (1 + np.log(counts)) * (1 + known.idfs[columns])
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    return values, columns, rows.searchsorted(np.arange(len(text) + 1))


def token_shares(text: Text, known: Statistics, gaps: Sequence[int], weights: np.ndarray) -> np.ndarray:
    """The dot product of one text's vector with `weights`, shared out among its tokens."""
    values, columns, _ = tfidf(text, known, gaps)
    grams = Grams.of(text, gaps)
    found = known.find(grams.keys)
    seen = found >= 0
    entries = columns.searchsorted(found[seen])
    halves = (values * weights[columns] / np.bincount(entries) / 2)[entries]
    ends = np.concatenate([grams.firsts[seen], grams.lasts[seen]])
    return np.bincount(ends, np.tile(halves, 2), len(text.forms)).astype(np.float64)


def fit_logistic(
    features: Any, targets: np.ndarray, weights: np.ndarray, c: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [features, K] and biases [K] of one regression for each column of `targets` [N, K]."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weight = np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32)
    # These log odds stand where there is nothing to fit: a label on every row or on none.
    bias = np.log((targets.sum(0) + 0.5) / ((~targets).sum(0) + 0.5))
    for label in np.flatnonzero(targets.any(0) & ~targets.all(0) & (features.shape[1] > 0)):
        # The dual is much the quicker problem when features outnumber rows.
        dual = features.shape[1] > features.shape[0]
        model = LogisticRegression(C=c, solver="liblinear", dual=dual, tol=1e-2 if dual else 1e-4, random_state=seed)
        with warnings.catch_warnings():
            # A weak penalty converges slowly on repeated texts with different labels; validation judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(features, targets[:, label], sample_weight=np.ascontiguousarray(weights[:, label]))
        weight[:, label], bias[label] = model.coef_[0], model.intercept_[0]
    return weight, bias
