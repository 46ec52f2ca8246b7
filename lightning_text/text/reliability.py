"""How far probabilities can be believed: what they claim, beside what happened."""

from typing import NamedTuple

import numpy as np

BINS = 15


class Reliability(NamedTuple):
    """One entry for each band of probability that has any claims."""

    claimed: np.ndarray  # The mean probability
    observed: np.ndarray  # The share that came true
    counts: np.ndarray

    @property
    def error(self) -> float:
        """The expected calibration error: the mean gap between the two."""
        return float(np.average(np.abs(self.claimed - self.observed), weights=self.counts))


def claims(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and whether each came true: the best label's for class ids [N], every label's for marks [N, K]."""
    if labels.ndim == 1:
        return scores.max(1), scores.argmax(1) == labels
    return scores.ravel(), labels.ravel().astype(bool)


def reliability(scores: np.ndarray, labels: np.ndarray) -> Reliability:
    probabilities, came_true = claims(scores, labels)
    if labels.ndim == 2:  # The many labels that are plainly absent would hide any error in the rest.
        in_play = (scores >= np.minimum(scores.max(1, keepdims=True), 1 / BINS)).ravel()
        probabilities, came_true = probabilities[in_play], came_true[in_play]
    bands = (probabilities * BINS).astype(np.int64).clip(0, BINS - 1)
    counts, claimed, observed = (np.bincount(bands, weights, BINS) for weights in (None, probabilities, came_true))
    used = counts > 0
    return Reliability(claimed[used] / counts[used], observed[used] / counts[used], counts[used])
