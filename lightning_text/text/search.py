"""How a collection's answers are scored for a question. Validation and an index share this, so they rank alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lightning_text.text.bm25 import BM25Matrix
from lightning_text.text.lexicon import Indices

RERANKED = 20  # The first stage's best answers that a reranker reads
_SCORES_AT_ONCE = 2**23
Encode = Callable[[Sequence[str]], np.ndarray]
# What a model does in a search: it gives each text a vector, it stands for BM25 alone, or it scores pairs.
SearchRole = Literal["vectors", "bm25", "reranker"]


@dataclass(frozen=True)
class SearchSettings:
    """What a bundle stores about how its model searches."""

    role: SearchRole = "reranker"
    # Chosen on validation: the weight of BM25 beside the vectors, or of the first stage beside a reranker.
    weight: float = 0.0


@dataclass(eq=False)
class FirstStage:
    """Scores every passage by the cosine of its vector, by BM25, or by a mix. An answer scores as its best passage."""

    starts: Indices  # [answers + 1], where each answer's passages begin
    bm25: BM25Matrix | None
    vectors: np.ndarray | None = None  # [passages, width], of length 1
    encode: Encode | None = None
    bm25_weight: float = 0.0

    def passage_scores(self, questions: Sequence[str]) -> Iterator[np.ndarray]:
        """[passages] for each question."""
        return (mix(cosines, bm25, self.bm25_weight) for cosines, bm25 in self.parts(questions))

    def parts(self, questions: Sequence[str]) -> Iterator[tuple[np.ndarray | None, np.ndarray | None]]:
        """For each question, the passages' cosines and their BM25 scores."""
        for question, cosines in zip(questions, self._cosines(questions)):
            yield cosines, self.bm25.scores(question) if self.bm25 else None

    def answer_scores(self, passage_scores: np.ndarray) -> np.ndarray:
        if len(passage_scores) == len(self.starts) - 1:
            return passage_scores
        return np.maximum.reduceat(passage_scores, self.starts[:-1])

    def best_passages(self, passage_scores: np.ndarray, answers: Indices) -> list[int]:
        bounds = zip(self.starts[answers].tolist(), self.starts[answers + 1].tolist())
        return [start + int(passage_scores[start:end].argmax()) for start, end in bounds]

    def _cosines(self, questions: Sequence[str]) -> Iterator[np.ndarray | None]:
        if self.vectors is None or self.encode is None:
            yield from [None] * len(questions)
            return
        asked, size = unit_vectors(self.encode(questions)), max(1, _SCORES_AT_ONCE // len(self.vectors))
        for start in range(0, len(asked), size):
            yield from asked[start : start + size] @ self.vectors.T


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-8)).astype(np.float32)


def mix(cosines: np.ndarray | None, bm25: np.ndarray | None, weight: float) -> np.ndarray:
    """BM25 has no fixed range, so beside a cosine it counts as a share of the question's best match."""
    if cosines is None:
        assert bm25 is not None
        return bm25
    if bm25 is None or not weight or not (best := float(bm25.max())):
        return cosines
    return cosines + weight / best * bm25


def highest(scores: np.ndarray, count: int) -> Indices:
    """The positions of the highest scores, best first. Of equal ones, the earlier comes first."""
    count = min(count, len(scores))
    enough = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return enough[np.argsort(-scores[enough], kind="stable")[:count]]


def reranked(first_scores: np.ndarray, candidates: Indices, pair_scores: np.ndarray, weight: float) -> np.ndarray:
    """The answers' final scores, given a reranker's for the best candidates. The others follow in their old order.

    The first stage's scores are put on the reranker's scale, so that one weight suits any first stage.
    """
    first_scores = first_scores.astype(np.float64)
    first = first_scores[candidates]
    scale = (pair_scores.std() or 1.0) / (first.std() or 1.0)
    mixed = pair_scores + weight * scale * (first - first.mean())
    scores = first_scores - first.min() + mixed.min() - 1
    scores[candidates] = mixed
    return scores
