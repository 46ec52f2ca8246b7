"""Correlations of two arrays [N], under each column of `counts` [N, B], which says how often each row counts.

With counts of 1 they are scipy's, except that a constant array gives 0 and not NaN. A bootstrap passes many columns.
"""

import numpy as np


def pearson(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return _correlation(first[:, None], second[:, None], counts)


def spearman(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return _correlation(_ranks(first, counts), _ranks(second, counts), counts)


CORRELATIONS = {"spearman": spearman, "pearson": pearson}


def _correlation(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> np.ndarray:
    a, b = (values - values[0] for values in (first, second))  # Makes a constant exactly 0
    a, b = (values - (counts * values).sum(0) / counts.sum(0).clip(1) for values in (a, b))
    spread = np.sqrt((counts * a * a).sum(0) * (counts * b * b).sum(0))
    return np.clip((counts * a * b).sum(0) / np.where(spread > 0, spread, np.inf), -1, 1)


def _ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[N, B]. Equal values share the mean of their ranks."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    totals = np.add.reduceat(counts[np.argsort(group, kind="stable")], sizes.cumsum() - sizes)
    return (totals.cumsum(0) - totals / 2)[group]
