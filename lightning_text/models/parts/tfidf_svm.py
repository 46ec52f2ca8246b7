"""Linear support vector machines, one for each class, and the scale that turns their scores into probabilities."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from lightning_text.progress_lines import Progress

_MAX_CLASSES_TO_SCALE = 30  # With more, each class has too few rows for its own word counts.
_MAX_PASSES = 30
# liblinear copies the matrix and reads it anew for each class, but spends no Python on a row.
_LIBLINEAR_CELLS, _LIBLINEAR_CELLS_PER_ROW = 15_000_000, 5000


class Machines:
    """The squared hinge loss with an L2 penalty, which covers the bias too, as in liblinear.

    `features` is a CSR matrix; `targets` and `weights` are [N, K]. Its last `others` columns are not counts of words.
    """

    def __init__(self, features: Any, targets: np.ndarray, weights: np.ndarray, seed: int, others: int = 0) -> None:
        self.features, self.targets, self.weights, self.seed = features, targets, weights, seed
        rows, classes = targets.shape
        self.ratios = None
        if classes <= _MAX_CLASSES_TO_SCALE:
            words = features[:, :-others] if others else features
            self.ratios = np.pad(log_count_ratios(words, targets), ((0, others), (0, 0)), constant_values=1)
        self.weight = np.zeros((features.shape[1], classes), dtype=np.float32)
        self.bias = np.zeros(classes, dtype=np.float32)
        self._duals = np.zeros((rows, classes), dtype=np.float32)

    def fit(self, c: float) -> tuple[np.ndarray, np.ndarray]:
        """Weights [features, K] and biases [K], which the next call overwrites."""
        cells, (rows, classes) = self.features.nnz, self.targets.shape
        small = 0 < cells < _LIBLINEAR_CELLS and cells * classes < _LIBLINEAR_CELLS_PER_ROW * rows
        if small and self.ratios is not None and (self.targets.any(0) & ~self.targets.all(0)).all():
            self.fit_by_class(c)
        else:
            self.fit_by_row(c)
        return self.weight, self.bias

    def fit_by_class(self, c: float, tolerance: float = 0.1) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        assert self.ratios is not None
        progress, scaled = Progress(), self.features.astype(np.float64)
        for label, scales in enumerate(np.sqrt(self.ratios.T)):
            np.multiply(self.features.data, scales[scaled.indices], out=scaled.data)
            model = LinearSVC(C=c, dual=True, tol=tolerance, random_state=self.seed)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Validation judges it.
                model.fit(scaled, self.targets[:, label], np.ascontiguousarray(self.weights[:, label]))
            self.weight[:, label], self.bias[label] = model.coef_[0] * scales, model.intercept_[0]
            progress(f"c {c:g}: fitted {label + 1:,} of {len(self.bias):,} classes.")

    def fit_by_row(self, c: float, tolerance: float = 0.2) -> None:
        """Dual coordinate descent (Hsieh et al. 2008) on all classes at once, from the last solution.

        It ends when a pass moves the duals by under `tolerance` of their sum.
        """
        progress, random = Progress(), np.random.default_rng(self.seed)
        for number in range(1, _MAX_PASSES + 1):
            before = self._duals.copy()
            for done, row in enumerate(random.permutation(len(self.targets)).tolist()):
                self._step(row, c, tolerance / 4)
                if done % 1000 == 0:
                    progress(f"c {c:g}: pass {number}, row {done:,} of {len(self.targets):,}.")
            before -= self._duals
            if np.abs(before, out=before).sum() <= tolerance * self._duals.sum():
                break

    def _step(self, row: int, c: float, slack: float) -> None:
        """Solve for one row's duals. Only the few classes whose margin is wrong by more than `slack` change."""
        cells = slice(self.features.indptr[row], self.features.indptr[row + 1])
        values, columns, duals = self.features.data[cells], self.features.indices[cells], self._duals[row]
        signs, ridge = self.targets[row] * np.float32(2) - 1, (0.5 / c) / self.weights[row]
        block = self.weight.take(columns, 0)
        directions = values[:, None] if self.ratios is None else values[:, None] * self.ratios.take(columns, 0)
        curvature = values @ directions + 1 + ridge
        steps = np.maximum((1 - signs * (values @ block + self.bias) - ridge * duals) / curvature, -duals)
        steps[np.abs(steps) * curvature < slack] = 0
        duals += steps
        steps *= signs
        self.bias += steps
        (touched,) = steps.nonzero()
        if self.ratios is None and len(touched) < len(steps) / 8:
            self.weight[columns[:, None], touched] = block[:, touched] + directions * steps[touched]
        elif len(touched):
            block += directions * steps
            self.weight[columns] = block


def log_count_ratios(features: Any, targets: np.ndarray) -> np.ndarray:
    """[features, K]: the size of each feature's naive Bayes log-count ratio (Wang and Manning 2012).

    A feature's penalty is divided by this, so features that tell a class from the rest are penalised less.
    The scale leaves the rows' mean squared length as it was.
    """
    other = features.copy()
    other.data[:] = 1
    inside = other.T @ targets.astype(np.float32) + 1
    outside = other.sum(0)[:, None] - inside + 2
    ratios = np.abs(np.log(inside / inside.sum(0) / outside * outside.sum(0))) + 1e-3
    np.square(features.data, out=other.data)
    squares = other.sum(0) + 1e-9
    return (ratios * (squares.sum() / np.maximum(squares @ ratios, 1e-12))).astype(np.float32)


def platt(loss: Callable[[float, float], float], shifted: bool) -> tuple[float, float]:
    """The positive scale, and the shift if one is allowed, that give the least `loss`."""
    from scipy.optimize import minimize

    bounds = [(0.01, 30.0), (-30.0, 30.0) if shifted else (0.0, 0.0)]
    found = minimize(lambda point: loss(*point), [3.0, 0.0], bounds=bounds, options={"maxiter": 20, "eps": 1e-6})
    return float(found.x[0]), float(found.x[1])
