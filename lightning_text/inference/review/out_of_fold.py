"""Probabilities for each training row from a quick model that never saw it.

The run's own model has learnt its training labels, wrong ones included, and training it again for each fold could take
hours. Two linear models fit all labels in seconds. Ridge regression is the more accurate with a few classes, and naive
Bayes is far better at telling a label that is merely not the best from one that has nothing to do with the text.
"""

import numpy as np
from scipy import optimize, sparse, special

from lightning_text.data.split import Split
from lightning_text.inference.calibrate.rules import fit_platt

FOLDS = 5
WRONG = 0.02  # The share of labels that is taken to be wrong before any is looked at
_BUCKETS = 2**20 - 3  # A prime
_PENALTY, _STEPS, _SMOOTHING = 1.0, 10, 0.01
_LABELS_AT_ONCE, _MOST_ROWS, _SAMPLE = 64, 100_000, 4000  # Bounds on memory and on time


def out_of_fold(
    split: Split, classes: int, groups: np.ndarray | None = None, learnt: np.ndarray | None = None
) -> np.ndarray:
    """[N, K]. Rows with one number in `groups` share a fold. `learnt` has the rows to learn from, by default all."""
    assert split.labels is not None
    labels, rng = split.labels, np.random.default_rng(0)
    learnt = np.arange(len(labels)) if learnt is None or len(learnt) < FOLDS else np.sort(learnt)
    if groups is None or len(np.unique(groups)) < FOLDS:
        groups = np.arange(len(labels))
    numbers, groups = np.unique(groups, return_inverse=True)
    folds = rng.permutation(len(numbers))[groups] % FOLDS
    marks = labels if labels.ndim == 2 else labels[:, None] == np.arange(classes)
    features, scores = _features(split), np.zeros((*marks.shape, 3 if labels.ndim == 1 else 1), np.float32)
    for fold in range(FOLDS):
        held, rest = np.flatnonzero(folds == fold), rng.permutation(learnt[folds[learnt] != fold])[:_MOST_ROWS]
        known, unseen = features[rest], features[held]
        for start in range(0, classes, _LABELS_AT_ONCE):
            some = slice(start, start + _LABELS_AT_ONCE)
            targets = marks[rest, some].astype(np.float32)
            shares = targets.mean(0)
            scores[held, some, 0] = unseen @ ridge(known, targets - shares) + shares
            if labels.ndim == 1:
                scores[held, some, 1] = unseen @ naive_bayes(known, targets)
                scores[held, some, 2] = np.log(marks[:, some].sum(0) + 1)
    sample = rng.permutation(learnt)[:_SAMPLE]
    if labels.ndim == 1:
        scores[..., 0] = np.log(scores[..., 0].clip(0) + 0.1)  # Ridge estimates probabilities, and roughly.
        return special.softmax(scores @ _blend(scores[sample], labels[sample]), axis=1)
    temperature, bias = fit_platt(scores[sample, :, 0].astype(np.float64), labels[sample])
    return special.expit(scores[..., 0] / temperature + bias)


def naive_bayes(features: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Weights [F, K]: the log of each feature's share within each class."""
    totals = features.sum(0) + 1e-3
    counts = features.T @ targets + (_SMOOTHING * (1 + totals / totals.mean()))[:, None]
    return np.log(counts / counts.sum(0))


def _blend(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights of scores [N, K, models] under which the labels are likeliest, given that a few are wrong."""
    scores = scores.astype(np.float64) - scores.mean(1, keepdims=True)
    scales = scores.std((0, 1)).clip(0.01)
    scores, rows = scores / scales, np.arange(len(labels))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = special.softmax(scores @ weights, axis=1)
        right = (1 - WRONG) * probabilities[rows, labels]
        either = right + WRONG / scores.shape[1]
        pulls = scores[rows, labels] - np.einsum("nk,nkm->nm", probabilities, scores)
        return weights @ weights / 2 - np.log(either).sum(), weights - (right / either) @ pulls

    bounds = [(0, None), (0, None), (None, None)]
    return (optimize.minimize(loss, [0.5, 0.5, 0], jac=True, bounds=bounds).x / scales).astype(np.float32)


def ridge(features: sparse.csr_array, targets: np.ndarray, steps: int = _STEPS) -> np.ndarray:
    """Weights [F, K], by conjugate gradients on the dual problem. scikit-learn would take one label at a time."""
    dual, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    size = _dots(residual, residual)
    for _ in range(steps):
        image = features @ (features.T @ direction) + _PENALTY * direction
        step = size / _dots(direction, image)
        dual += step * direction
        residual -= step * image
        size, before = _dots(residual, residual), size
        direction = residual + size / before * direction
    return features.T @ dual


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->k", first, second).clip(1e-20)


def _features(split: Split) -> sparse.csr_array:
    """Words, bigrams and feature columns. For a pair: those shared, those of only one text, and how much is shared."""
    from sklearn.feature_extraction.text import TfidfTransformer

    words = np.unique(split.lexicon.keys, return_inverse=True)[1]
    sides = [_present(words[text.forms], text.sizes) for text in split.columns.values()]
    # A number counts as the category of the two knots that it lies between.
    cells = (
        np.searchsorted(feature.knots, codes) - np.isnan(codes) * 1e6 if feature.knots else codes
        for feature, codes in zip(split.features, split.codes.T)
    )
    extras = list(map(_one_hot, cells))
    if len(sides) == 2:
        shared = sides[0].multiply(sides[1]).tocsr()
        extras += [_one_hot((10 * shared.sum(1) / side.sum(1)).astype(int)) for side in sides]
        sides = [shared, sides[0] - shared, sides[1] - shared]
    present = sparse.hstack(sides, format="csr")
    useful = np.flatnonzero(np.bincount(present.indices) > 1)  # What only one row has says nothing about another.
    weighted = TfidfTransformer().fit_transform(present[:, useful if len(useful) else [0]])
    return sparse.csr_array(sparse.hstack([weighted, *extras], format="csr", dtype=np.float32))


def _present(words: np.ndarray, sizes: np.ndarray) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(sizes)), sizes)
    followed = np.flatnonzero(rows[:-1] == rows[1:])
    bigrams = (words[followed] + 1) * 2_654_435_761 + words[followed + 1] * 40_503
    places = np.concatenate([rows, rows[followed]]), np.concatenate([words, bigrams]) % _BUCKETS
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(sizes), _BUCKETS)).sign()


def _one_hot(values: np.ndarray) -> sparse.csr_array:
    columns = np.unique(values, return_inverse=True)[1]
    return sparse.csr_array((np.full(len(values), 0.3), (np.arange(len(values)), columns)))
