"""Logistic and ridge regression on sparse TF-IDF vectors."""

import warnings
from typing import Any

import numpy as np

from lightning_text.progress_lines import Progress
from lightning_text.text.tfidf import tfidf, token_shares

__all__ = ["Progress", "fit_logistic", "fit_ridge", "tfidf", "token_shares"]


def fit_ridge(features: Any, targets: np.ndarray, weights: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights [features, 1] and a bias [1] for `targets` [N, 1]."""
    from sklearn.linear_model import Ridge

    model = Ridge(alpha=1 / c, solver="lsqr").fit(features, targets[:, 0], weights[:, 0])
    return model.coef_[:, None].astype(np.float32), np.array([model.intercept_], dtype=np.float32)


def fit_logistic(
    features: Any, targets: np.ndarray, weights: np.ndarray, c: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [features, K] and biases [K] of one regression for each column of `targets` [N, K]."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weight = np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32)
    # These log odds stand where there is nothing to fit: a label on every row or on none.
    bias = np.log((targets.sum(0) + 0.5) / ((~targets).sum(0) + 0.5))
    progress = Progress()
    for label in np.flatnonzero(targets.any(0) & ~targets.all(0) & (features.shape[1] > 0)):
        # The dual is much the quicker problem when features outnumber rows.
        dual = features.shape[1] > features.shape[0]
        model = LogisticRegression(C=c, solver="liblinear", dual=dual, tol=1e-2 if dual else 1e-4, random_state=seed)
        with warnings.catch_warnings():
            # A weak penalty converges slowly on repeated texts with different labels; validation judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(features, targets[:, label], sample_weight=np.ascontiguousarray(weights[:, label]))
        weight[:, label], bias[label] = model.coef_[0], model.intercept_[0]
        progress(f"c {c:g}: fitted {label + 1:,} of {len(bias):,} classes.")
    return weight, bias
