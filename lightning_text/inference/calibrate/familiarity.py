"""Learning what the training data is like, so that a model can decline what is not."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.models.scoring import embedded
from lightning_text.text.abstention import Abstention

# Of the `Abstention.signals`. These and the sizes were chosen on validation splits.
_WEIGHTS = (3.0, 9.0, 12.0, 8.0)
_FREEDOM = 4.0  # How far known out-of-scope texts can be expected to move a weight
_AXES, _MOST_EXAMPLES, _MOST_OUTSIDERS = 64, 10_000, 2_000


def from_training(model: Model, train: Split, outside: list[str] | None) -> Abstention:
    """A rule that has its signals, but no thresholds yet."""
    weights = np.array(_WEIGHTS)
    if model.schema.multilabel:
        weights[0] = 0  # A familiar text may well have no label.
    without_vectors = Abstention(0.0, -np.inf, weights[:2])
    if model.schema.pairs:
        return without_vectors
    try:
        vectors = embedded(model, [train.string("text", row) for row in _examples(train).tolist()])
    except UserError:  # This model gives no text vectors.
        return without_vectors
    centre = vectors.mean(0)
    moved = (vectors - centre).astype(np.float64)
    axes = np.linalg.eigh(moved.T @ moved)[1][:, -min(_AXES, len(vectors) - 1) :].astype(np.float32)
    rule = Abstention(0.0, -np.inf, weights[:3], centre, axes)
    rule = replace(rule, examples=rule.directions(vectors))
    if outside is None:
        return rule
    return replace(rule, weights=weights, outsiders=rule.directions(embedded(model, outside[:_MOST_OUTSIDERS])))


def _examples(train: Split) -> np.ndarray:
    """Random rows, taken from each class in turn: a rare class with no example would look unfamiliar."""
    assert train.labels is not None
    rows = np.random.default_rng(0).permutation(len(train))
    labels = train.labels[rows]
    if labels.ndim == 2:
        labels = np.where(labels, labels.sum(0, dtype=np.int32), len(labels) + 1).argmin(1)  # The rarest label
    order = np.argsort(labels, kind="stable")
    turns = np.arange(len(rows)) - np.searchsorted(labels[order], labels[order])
    return rows[order[np.argsort(turns, kind="stable")[:_MOST_EXAMPLES]]]


def as_if_new(rule: Abstention, signals: np.ndarray) -> np.ndarray:
    """The signals of the known out-of-scope texts, with none of them counted as its own neighbour."""
    if rule.outsiders is None:
        return signals
    nearness, signals = rule.outsiders @ rule.outsiders.T, signals.copy()
    np.fill_diagonal(nearness, 0)
    signals[: len(nearness), -1] = 1 - nearness.max(1)
    return signals


def fit_weights(usual: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Logistic regression on the signals of rows in and out of scope. A few examples leave the weights as `usual`."""
    signals = np.concatenate([inside, outside])
    signals = signals - signals.mean(0)
    sides = np.repeat([1, -1], [len(inside), len(outside)])
    counts = min(len(inside), len(outside)) / np.where(sides > 0, len(inside), len(outside))

    def loss(point: np.ndarray) -> float:
        surprise = -special.log_expit(sides * (signals @ point[1:] + point[0]))
        return counts @ surprise + np.square((point[1:] - usual) / _FREEDOM).sum() / 2

    return optimize.minimize(loss, [0, *usual], bounds=[(None, None)] + [(0, None)] * len(usual)).x[1:]
