"""When a calibrated classifier declines to answer: it is unsure, or the text is unlike its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from lightning_text.text.indexer import Indexer
from lightning_text.text.schema import TextSchema

Encoder = Callable[[Sequence[str]], np.ndarray]
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Abstention:
    min_probability: float  # The given label's must be above it.
    min_familiarity: float
    weights: np.ndarray  # Familiarity is the sum of the `signals` times these.
    # Only for a model that makes a vector of its whole input:
    centre: np.ndarray | None = None  # [width]
    axes: np.ndarray | None = None  # [width, d], along which the training rows differ most
    examples: np.ndarray | None = None  # [M, d], the `directions` of some training rows
    outsiders: np.ndarray | None = None  # [M, d], those of texts known to be out of scope

    def declines(self, confidence: np.ndarray, signals: np.ndarray) -> np.ndarray:
        return (confidence < self.min_probability) | (signals @ self.weights < self.min_familiarity)

    def signals(
        self, schema: TextSchema, scores: np.ndarray, texts: Sequence[str], pairs: Sequence[str] | None, encode: Encoder
    ) -> np.ndarray:
        """[N, 2 to 4]: the best probability, usual words, nearness to an example, and distance from the outsiders."""
        columns = [scores.max(1), _usual_words(schema, [texts] if pairs is None else [texts, pairs])]
        if self.examples is not None:
            directions = self.directions(encode(texts))
            columns.append(_nearest(directions, self.examples))
            if self.outsiders is not None:
                columns.append(1 - _nearest(directions, self.outsiders))
        return np.stack(columns, 1, dtype=np.float64)

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        moved = (vectors - self.centre) @ self.axes
        return moved / np.linalg.norm(moved, axis=1, keepdims=True).clip(1e-6)

    def to_plain(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}


def _nearest(directions: np.ndarray, others: np.ndarray) -> np.ndarray:
    parts = (directions[start : start + _ROWS_AT_ONCE] for start in range(0, len(directions), _ROWS_AT_ONCE))
    return np.concatenate([(part @ others.T).max(1, initial=0) for part in parts])


def _usual_words(schema: TextSchema, columns: list[Sequence[str]]) -> np.ndarray:
    """The mean of n / (n + 1) over a row's words, where training had a word n times."""
    indexer, vocabulary = Indexer(schema.tokenizer), schema.vocabulary
    sides = [indexer(column) for column in columns]
    ids = vocabulary.ids(indexer.spellings)
    uses = vocabulary.counts[np.where(ids < len(vocabulary), ids, 0)]
    usual = uses / (uses + 1)
    sums = sum(np.add.reduceat(usual[side.forms], side.sizes.cumsum() - side.sizes) for side in sides)
    return np.divide(sums, sum(side.sizes for side in sides))
