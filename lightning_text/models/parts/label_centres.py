"""A linear classifier of unit vectors, from the labels' names, a few labelled rows and unlabelled text.

Each label starts as the centre of its names and rows. Soft k-means moves the centres towards the unlabelled vectors
that they attract. A logistic regression on the rows then corrects the centres, as little as it can.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# These were chosen on the validation split of CLINC150, with both even and skewed shares of its labels.
_TEMPERATURE = 0.04  # Of cosines
_ROUNDS = 10
_ANCHOR = 6  # A name or a labelled row holds its centre as firmly as this many unlabelled texts.
_BALANCE = 0.6  # 0 lets one label attract every text, and 1 forces equal shares.
_PENALTY = 0.01  # On the squared distance of the weights from the centres
_FIRM_PENALTY = 1.0  # For rows with many wrong labels, which the usual one would let the weights learn by heart
_FOLDS = 3
_STANDARD_ERRORS = 2  # By which leaving something out must win


@dataclass(frozen=True)
class Examples:
    vectors: Tensor  # [N, d]
    labels: Tensor  # [N]
    weights: Tensor  # [N]

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.vectors[rows], self.labels[rows], self.weights[rows])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*(torch.cat(pair) for pair in zip(vars(self).values(), vars(other).values())))


class Linear(NamedTuple):
    weight: Tensor  # [K, d]
    bias: Tensor  # [K]


@dataclass(frozen=True)
class Hints:
    """What there is to learn from besides the labelled rows, and how firmly to keep to it."""

    names: Examples
    unlabelled: Tensor  # [U, d]
    penalty: float = _PENALTY


def fit_linear(rows: Examples, hints: Hints, classes: int) -> Linear:
    known = rows + hints.names
    mean = torch.cat([known.vectors, hints.unlabelled]).mean(0)
    known = replace(known, vectors=known.vectors - mean)
    start = _centres(known, F.normalize(hints.unlabelled - mean), classes) / _TEMPERATURE
    weight = _corrected(start, known, hints.penalty) if len(rows.labels) else start
    return Linear(weight, -weight @ mean)


def helpful_hints(rows: Examples, hints: Hints, classes: int) -> Hints:
    """Without the unlabelled text, or the names too, if cross-validation on the rows shows that they do harm.

    Text clusters by topic, so both can mislead where the labels are about something else, such as sentiment.
    The penalty is raised in the same way.
    """
    if len(rows.labels) < _FOLDS * _STANDARD_ERRORS**2:
        return hints
    changes: list[dict[str, Any]] = [{"unlabelled": hints.unlabelled[:0]}] if len(hints.unlabelled) else []
    if len(hints.names.labels) and len(rows.labels.unique()) == classes:
        changes.append({"names": hints.names[:0], "unlabelled": hints.unlabelled[:0]})
    right = _right_when_held_out(rows, hints, classes)
    for change in [*changes, {"penalty": _FIRM_PENALTY}]:
        other = replace(hints, **change)
        gains = (found := _right_when_held_out(rows, other, classes)) - right
        if gains.sum() > _STANDARD_ERRORS * gains.abs().sum().sqrt():  # McNemar's test
            hints, right = other, found
    return hints


def _right_when_held_out(rows: Examples, hints: Hints, classes: int) -> Tensor:
    folds, right = rows.labels.argsort(stable=True).argsort() % _FOLDS, torch.zeros(len(rows.labels))
    for held in (folds == fold for fold in range(_FOLDS)):
        logits = F.linear(rows.vectors[held], *fit_linear(rows[~held], hints, classes))
        right[held] = (logits.argmax(1) == rows.labels[held]).float()
    return right


def _centres(known: Examples, unlabelled: Tensor, classes: int) -> Tensor:
    pulls = F.normalize(known.vectors) * known.weights[:, None]
    anchors = _ANCHOR * pulls.new_zeros(classes, pulls.shape[1]).index_add_(0, known.labels, pulls)
    centres = F.normalize(anchors)
    for _ in range(_ROUNDS if len(unlabelled) else 0):
        shares = _balanced((unlabelled @ centres.T / _TEMPERATURE).softmax(1))
        centres = F.normalize(anchors + shares.T @ unlabelled)
    return centres


def _balanced(shares: Tensor) -> Tensor:
    """Sinkhorn's scaling, with the labels' totals drawn only part of the way towards being equal."""
    texts, classes = shares.shape
    scale = torch.ones(classes)
    for _ in range(10):
        totals = shares.T @ (1 / (shares @ scale))
        scale = (texts / classes / totals.clamp(min=1e-6)) ** _BALANCE
    return F.normalize(shares * scale, p=1)


@torch.enable_grad()
def _corrected(start: Tensor, known: Examples, penalty: float) -> Tensor:
    change = torch.zeros_like(start, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=30, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(known.vectors @ (start + change).T, known.labels, reduction="none")
        total = losses @ known.weights + penalty / 2 * change.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return start + change.detach()
