"""Where a classifier goes wrong on a scored split."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from lightning_text.inference.calibrate.rules import cuts
from lightning_text.tasks.base import Evaluation
from lightning_text.text.records import Decoder
from lightning_text.text.reliability import claims
from lightning_text.training.answering import Share, share

_PAIRS, _EXAMPLES, _LENGTHS = 10, 3, 5


class Confusion(NamedTuple):
    label: str | None  # None: a label was added, and none was missed.
    predicted: str | None  # None: a label was missed, and none was added.
    rows: int
    examples: list[int]  # The most confident mistakes


class Length(NamedTuple):
    shortest: int
    longest: int
    accuracy: Share


def confusions(decoder: Decoder, evaluation: Evaluation) -> list[Confusion]:
    """The commonest mistakes. A multi-label row pairs each label that it missed with each that it added."""
    scores, truth = evaluation.scores, evaluation.labels
    if truth.ndim == 1:
        truth, given = (ids[:, None] == np.arange(scores.shape[1]) for ids in (truth, decoder.class_ids(scores)))
    else:
        given = decoder.chosen(scores)
    wrong = np.flatnonzero((truth != given).any(1))
    wrong = wrong[np.argsort(-np.abs(scores - truth)[wrong].max(1), kind="stable")]
    rows: dict[tuple[str | None, str | None], list[int]] = {}
    for row, missed, added in zip(wrong.tolist(), *(decoder.names(m[wrong]) for m in (truth > given, given > truth))):
        for label in missed or [None]:
            for predicted in added or [None]:
                rows.setdefault((label, predicted), []).append(row)
    commonest = Counter({pair: len(found) for pair, found in rows.items()}).most_common(_PAIRS)
    return [Confusion(*pair, count, rows[pair][:_EXAMPLES]) for pair, count in commonest]


def by_length(sizes: np.ndarray, right: np.ndarray) -> list[Length]:
    """Groups of about equal size. Rows of one length stay together."""
    edges = np.unique(np.quantile(sizes, np.arange(1, _LENGTHS) / _LENGTHS, method="lower"))
    bands = np.searchsorted(edges, sizes)
    groups = (bands == band for band in np.unique(bands))
    return [Length(int(sizes[rows].min()), int(sizes[rows].max()), share(right[rows])) for rows in groups]


def coverage_curve(decoder: Decoder, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    """Coverage and precision as the threshold falls."""
    scores, labels = evaluation.scores, evaluation.labels
    single = labels.ndim == 1
    values, right = (
        (decoder.confidence(scores), decoder.class_ids(scores) == labels) if single else claims(scores, labels)
    )
    _, passed, hits = cuts(values, right, floor=-1)
    coverage = passed / len(values) if single else hits / max(hits[-1], 1)
    kept = np.unique(np.searchsorted(coverage, np.linspace(0, coverage[-1], 201)))
    return coverage[kept], (hits / passed)[kept]
