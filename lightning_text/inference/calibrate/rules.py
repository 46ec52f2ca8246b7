"""The statistics of calibration: a temperature, biases, and the thresholds that keep a promise."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from lightning_text.training.answering import exact_interval

_MIN_TEMPERATURE, _MAX_TEMPERATURE = 0.01, 100.0
_SHRINK = 0.01  # It keeps the bias of a class that validation lacks finite.
_MOST_FREE_BIASES = 50


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of logits [N, K] under which class ids [N] are likeliest."""
    # As in Platt's method the targets are a little soft, or a split with no mistakes would ask for total certainty.
    doubt = 1 / (len(labels) + 2)
    target = (1 - doubt) * logits[np.arange(len(labels)), labels].mean() + doubt * logits.mean()

    def loss(log_temperature: float) -> float:
        scale = math.exp(-log_temperature)
        return special.logsumexp(scale * logits, axis=1).mean() - scale * target

    return math.exp(
        optimize.minimize_scalar(loss, bounds=np.log([_MIN_TEMPERATURE, _MAX_TEMPERATURE]), method="bounded").x
    )


def fit_temperature_and_biases(
    logits: np.ndarray, labels: np.ndarray, trends: np.ndarray, skewed: bool
) -> tuple[float, np.ndarray]:
    """The same with a bias for each class, which corrects how often each is expected.

    The biases are a sum of the `trends` [T, K], or else each is free. The simplest form wins unless another fits
    clearly better. `skewed` says that training is known to have moved the base rates, so some biases are needed.
    """
    (rows, classes), doubt = logits.shape, 1 / (len(labels) + 2)
    targets = np.full(logits.shape, doubt / classes)
    targets[np.arange(rows), labels] += 1 - doubt
    temperature = fit_temperature(logits, labels)

    def fit(basis: np.ndarray) -> tuple[float, float, np.ndarray]:
        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            logs = special.log_softmax(point[0] * logits + point[1:] @ basis, axis=1)
            slopes = np.exp(logs) - targets
            gradient = np.append(np.vdot(slopes, logits), basis @ slopes.sum(0) + _SHRINK * point[1:])
            return _SHRINK * point[1:] @ point[1:] / 2 - np.vdot(targets, logs), gradient

        start = np.append(1 / temperature, np.zeros(len(basis)))
        if not len(basis):
            return loss(start)[0], temperature, np.zeros(classes)
        bounds = [(1 / _MAX_TEMPERATURE, 1 / _MIN_TEMPERATURE), *[(None, None)] * len(basis)]
        found = optimize.minimize(loss, start, jac=True, bounds=bounds)
        penalty = len(basis) * math.log(rows + 1) / 2  # The Bayesian information criterion
        return found.fun + penalty, 1 / found.x[0], found.x[1:] @ basis

    directions = linalg.orth((trends - trends.mean(1, keepdims=True)).T).T * classes**0.5
    bases = [directions] if skewed else [directions[:0], directions]
    if classes <= _MOST_FREE_BIASES:
        bases.append(linalg.null_space(np.ones((1, classes))).T)
    _, temperature, biases = min(map(fit, bases), key=lambda found: found[0])
    return float(temperature), biases


def fit_platt(logits: np.ndarray, marks: np.ndarray, trend: np.ndarray | None = None) -> tuple[float, np.ndarray]:
    """Platt's method for logits and marks [N, K]: one temperature, and one bias plus a multiple of `trend` [K]."""
    present, absent = marks.sum(), (~marks).sum()
    targets = np.where(marks, (present + 1) / (present + 2), 1 / (absent + 2))
    basis = np.array([np.ones(marks.shape[1]), *([] if trend is None else [trend])])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        moved = point[0] * logits + point[1:] @ basis
        slopes = special.expit(moved) - targets
        gradient = np.append(np.vdot(slopes, logits), basis @ slopes.sum(0))
        return (np.logaddexp(0, moved) - targets * moved).sum(), gradient

    bounds = [(1 / _MAX_TEMPERATURE, 1 / _MIN_TEMPERATURE), *[(None, None)] * len(basis)]
    point = optimize.minimize(loss, np.append(1.0, np.zeros(len(basis))), jac=True, bounds=bounds).x
    return float(1 / point[0]), point[1:] @ basis


class Cut(NamedTuple):
    threshold: float  # A value must be above it.
    supported: bool  # Whether the rows were enough to show that the promise holds


def cuts(values: np.ndarray, gains: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every threshold that separates values, falling to `floor`; how many pass each; and the sum of their gains.

    A threshold lies midway between two values, where rounding is least likely to move a row across it.
    """
    order = np.argsort(-values, kind="stable")
    falling = values[order].astype(np.float64)
    following = np.append(falling[1:], floor)
    last = np.flatnonzero(falling > following)
    middles = np.append((falling[:-1] + falling[1:]) / 2, floor)
    return middles[last], last + 1, np.cumsum(gains[order])[last]


def for_precision(values: np.ndarray, right: np.ndarray, precision: float) -> Cut | None:
    """The most right answers whose whole interval reaches the precision; failing that, whose share does."""
    thresholds, passed, hits = cuts(values, right)
    for supported, estimates in ((True, exact_interval(hits, passed)[0]), (False, hits / passed)):
        if (enough := estimates >= precision).any():
            return Cut(float(thresholds[np.where(enough, hits, -1).argmax()]), supported)
    return None


def letting_through(values: np.ndarray, rows: float, counted: np.ndarray | None = None, floor: float = 0.0) -> float:
    """The highest threshold that this many of the `counted` values pass, or else as many as can."""
    thresholds, _, passed = cuts(values, np.ones(len(values)) if counted is None else counted, floor)
    return float(thresholds[np.argmax(passed >= min(rows - 1e-9, passed[-1]))]) if len(passed) else floor


def separating(inside: np.ndarray, right: np.ndarray, outside: np.ndarray, floor: float) -> float:
    """The threshold with the best sum of in-scope accuracy and out-of-scope recall."""
    gains = np.concatenate([right / len(inside), np.full(len(outside), -1 / len(outside))])
    thresholds, _, sums = cuts(np.concatenate([inside, outside]), gains, floor)
    return float(thresholds[sums.argmax()])


def rows_for_precision(precision: float) -> int:
    """The fewest answers, all of them right, that support this precision."""
    return math.ceil(math.log(0.025) / math.log(precision))
