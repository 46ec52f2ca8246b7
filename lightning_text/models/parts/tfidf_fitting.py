"""Fitting the TF-IDF model: logistic regression, SVMs or ridge regression, with the penalty chosen on held-out rows."""

import logging
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.models.parts.tfidf_svm import Machines, platt
from lightning_text.progress_lines import Progress
from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.regression import Regression
from lightning_text.text.lexicon import Indices

log = logging.getLogger(__name__)
Solver = Callable[[float], tuple[np.ndarray, np.ndarray]]  # From c to weights and biases


class Problem(NamedTuple):
    features: Any  # A CSR matrix
    targets: np.ndarray  # [N, scores]: whether a row has the label, or its score
    weights: np.ndarray  # [N, scores]


class Solution(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray
    c: float
    scale: float = 1.0  # With `shift`, it turns an SVM's margins into log odds.
    shift: float = 0.0


class LinearFit:
    """Sets the weights of a `TFIDF` model."""

    def __init__(self, model: Any) -> None:
        self.model, self.task = model, model.task
        self.regression = isinstance(model.task, Regression)
        self.svm = model.options.classifier == "svm" and not self.regression
        # What centring took from a table's features. With it back, they are as sparse as the words.
        self.means = np.array([mean for feature in model.schema.features for mean in feature.means], dtype=np.float32)

    def run(self, data: TextDataModule) -> None:
        model, train = self.model, data.split("train")
        log.info("Fitting %s to %s features.", model.name or type(model).__name__, f"{model.vectorizer.width:,}")
        problem = Problem(self._matrix(train), *self._targets(train))
        if len(model.candidates) == 1 and not self.svm:
            solution = Solution(*self._solver(problem)(model.candidates[0]), model.candidates[0])
        elif "val" in data.corpus.splits and train.collection is None:  # A search has no wrong answers there.
            val = data.split("val")
            solution = self._choose(problem, self._matrix(val), _unscored(val, np.arange(len(val))))
        else:  # A tenth of train stands in for validation, and is then learnt from as well.
            units = np.arange(len(train)) if train.groups is None else train.groups
            aside = np.random.default_rng(0).permutation(units.max() + 1)[units] % 10 == 0
            held, rest = np.flatnonzero(aside), np.flatnonzero(~aside)
            smaller = Problem(*(part[rest] for part in problem))
            solution = self._choose(smaller, problem.features[held], _unscored(train, held))
            weight, bias = self._solver(problem)(solution.c)
            solution = solution._replace(weight=weight, bias=bias)
        self._keep(solution)

    def _matrix(self, split: Split) -> Any:
        from scipy import sparse

        vectorizer, parts, progress = self.model.vectorizer, [], Progress()
        for batch in split.batches():
            values, columns, starts = vectorizer(batch.text, batch.pair)
            arrays = (values, columns.astype(np.int32), starts.astype(np.int32))
            part = sparse.csr_array(arrays, (len(batch), vectorizer.width))
            if batch.features is not None:
                part = sparse.hstack([part, sparse.csr_array(batch.features.numpy() + self.means)], format="csr")
            parts.append(part)
            progress(f"Found the features of {batch.rows[-1] + 1:,} of {len(split):,} rows.")
        return sparse.vstack(parts, format="csr")

    def _targets(self, train: Split) -> tuple[np.ndarray, np.ndarray]:
        labels, task = train.labels, self.task.per_row
        assert labels is not None
        # The solvers divide by a row's weight.
        by_row = np.float32(1) if train.weights is None else train.weights.clip(1e-9)[:, None]
        if self.regression:
            return task.standardised(labels)[:, None], np.ones((len(labels), 1), dtype=np.float32) * by_row
        weights = np.ones(task.outputs, dtype=np.float32) if task.weights is None else np.asarray(task.weights)
        if not self.model.one_label:
            return labels, np.where(labels, weights, 1) * by_row
        if task.weights is None:
            weights /= np.bincount(labels, minlength=task.outputs).clip(1) ** self.model.options.balance
            weights /= weights[labels].mean()
        targets = labels[:, None] == np.arange(task.outputs)[-len(self.model.bias) :]
        return targets, np.broadcast_to(weights[labels, None] * by_row, targets.shape)

    def _solver(self, problem: Problem) -> Solver:
        if self.regression:
            return partial(fit_ridge, *problem)
        if self.svm:
            return Machines(*problem, self.model.seed, len(self.means)).fit
        return partial(fit_logistic, *problem, seed=self.model.seed)

    def _choose(self, problem: Problem, held_out: Any, truth: Evaluation) -> Solution:
        """The solution that scores best on the held-out rows."""
        fit, best_score = self._solver(problem), -math.inf
        for c in self.model.candidates:
            weight, bias = fit(c)
            score = self._validate(truth, held_out @ weight + bias)
            if score > best_score:
                best_score, best = score, Solution(weight.copy(), bias.copy(), c)
            if self.svm and (score < best_score or score == 1):
                break
        if len(self.model.candidates) > 1:
            log.info("Chose --model.c %g on held-out rows.", best.c)
        margins = held_out @ best.weight + best.bias
        scale, shift = self._calibration(truth, margins) if self.svm else (1.0, 0.0)
        self._validate(truth, margins * scale + shift)  # It leaves the task tuned to these scores.
        return best._replace(scale=scale, shift=shift)

    def _validate(self, truth: Evaluation, scores: np.ndarray) -> float:
        evaluation = replace(truth, scores=self.task.scores(self.model.logits(torch.from_numpy(scores))).numpy())
        self.task.tune(evaluation)
        metrics = self.task.own_metrics(evaluation)
        # A correlation would not notice a penalty that shrinks every score towards the mean.
        return -metrics["rmse"] if self.regression else metrics[self.task.metric_names[0]]

    def _calibration(self, truth: Evaluation, scores: np.ndarray) -> tuple[float, float]:
        """The scale and shift of the margins with the least log loss (Platt 1999). The likeliest label stays so."""
        model, labels, margins = self.model, torch.tensor(truth.labels), torch.from_numpy(scores).double()
        # As if one more row had been wrong, so that a validation split with no errors does not give certainty.
        smoothing = 2 / (labels.numel() + 2)

        def loss(scale: float, shift: float) -> float:
            logits = model.logits(margins * scale + shift)
            if model.one_label:
                return F.cross_entropy(logits, labels, label_smoothing=smoothing).item()
            return F.binary_cross_entropy_with_logits(logits, labels.double() * (1 - smoothing) + smoothing / 2).item()

        return platt(loss, shifted=not model.one_label or len(model.bias) > 1)

    def _keep(self, solution: Solution) -> None:
        model, bias = self.model, solution.bias * solution.scale + solution.shift
        words, others = np.split(solution.weight * solution.scale, [model.vectorizer.width])
        model.weight.copy_(torch.from_numpy(words))
        model.bias.copy_(torch.from_numpy(bias + self.means @ others))
        if model.feature_layer is not None:
            model.feature_layer.weight[-len(bias) :] = torch.from_numpy(others.T)
        model.chosen_c.fill_(solution.c)


def _unscored(split: Split, rows: Indices) -> Evaluation:
    """These rows' labels, with a placeholder for their scores."""
    return Evaluation(rows, rows, np.asarray(split.labels)[rows], rows if split.groups is None else split.groups[rows])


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
