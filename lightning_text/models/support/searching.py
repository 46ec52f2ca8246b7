"""Scoring a model on a whole collection, as an index with that model would search it."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from lightning_text.data.retrieval import Collection
from lightning_text.data.split import Split
from lightning_text.models.scoring import embedded, in_order
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.tasks.retrieval import Retrieval, SearchEvaluation
from lightning_text.tasks.retrieval_metrics import ranks_of, retrieval_metrics
from lightning_text.text.lexicon import Indices
from lightning_text.text.search import RERANKED, Encode, FirstStage, SearchSettings, highest, mix, reranked

if TYPE_CHECKING:
    from lightning_text.models.base import Model

# The weights that validation tries, of which the lowest wins a tie
_WEIGHTS = {"vectors": (0, 0.03, 0.1, 0.2, 0.4, 1, 3, 10), "reranker": (0, 0.25, 0.5, 1, 2, 4, 16), "bm25": (0,)}
_QUESTIONS_AT_ONCE = 64
ScorePairs = Callable[[list[str], list[str]], np.ndarray]
AnswerScores = Callable[[float], np.ndarray]  # One question's score for every answer, given the weight in the mix


class CollectionScorer:
    """It keeps the collection's vectors while the weights stay the same, as from the last validation to the test."""

    def __init__(self) -> None:
        self._kept: tuple[Collection, Any, FirstStage] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # A copy of the model does not need the vectors.

    def __call__(self, model: "Model", split: Split, rows: Indices, tune: bool) -> SearchEvaluation:
        """With `tune`, it also sets the model's weight in the mix."""
        settings, collection = model.search_settings, split.collection
        assert collection is not None
        stage = self._own_stage(model, collection) if settings.role == "vectors" else None
        weights = _WEIGHTS[settings.role] if tune else (settings.weight,)
        found = search_split(split, rows, settings, weights, stage, partial(_pair_scores, model))
        best = int(np.argmax([retrieval_metrics(each.ranks, each.tied, each.groups)["mrr"] for each in found]))
        if tune:
            cast(Retrieval, model.task).mix_weight.fill_(weights[best])
        return found[best]

    def _own_stage(self, model: "Model", collection: Collection) -> FirstStage:
        state = {name: value for name, value in model.state_dict().items() if not name.startswith("task.")}
        key = [zlib.crc32(value.cpu().flatten().view(torch.uint8).numpy()) for value in state.values()]
        key += [model.mixed_precision_evaluation]
        if self._kept is None or self._kept[:2] != (collection, key):
            encode: Encode = partial(embedded, model, keep_autocast=model.mixed_precision_evaluation)
            self._kept = collection, key, collection.passages.searched_by(encode)
        return self._kept[2]


def searched_by(predictor: BasePredictor, split: Split) -> SearchEvaluation:
    """For a model that is loaded as a run or a bundle."""
    settings, collection = predictor.search_settings, split.collection
    assert collection is not None
    stage = collection.passages.searched_by(predictor.embed) if settings.role == "vectors" else None
    return search_split(split, np.arange(len(split)), settings, [settings.weight], stage, predictor.pair_scores)[0]


def search_split(
    split: Split,
    rows: Indices,
    settings: SearchSettings,
    weights: Sequence[float],
    own_stage: FirstStage | None,
    score_pairs: ScorePairs,
) -> list[SearchEvaluation]:
    """Where the answers of these rows come, under each weight. `own_stage` has the model's vectors, if it makes any."""
    collection = split.collection
    assert collection is not None and split.groups is not None and split.answers is not None
    members = defaultdict[int, list[int]](list)
    for place, group in enumerate(split.groups[rows].tolist()):
        members[group].append(place)
    questions = [str(split.string("text", rows[places[0]])) for places in members.values()]
    if settings.role == "reranker":
        each = _reranked(collection, questions, score_pairs)
    else:
        each = _mixed(own_stage or collection.passages.searched_by(None), questions)
    scores, (ranks, tied) = np.zeros((len(weights), len(rows))), np.zeros((2, len(weights), len(rows)), np.int64)
    for places, under in zip(members.values(), each):
        correct = split.answers[rows[places]]
        for number, all_scores in enumerate(map(under, weights)):
            scores[number, places] = all_scores[correct] if np.isfinite(all_scores).all() else np.nan
            ranks[number, places], tied[number, places] = ranks_of(np.nan_to_num(all_scores), correct)
    labels, groups, size = np.ones_like(rows), split.groups[rows], len(collection.answers)
    return [
        SearchEvaluation(rows, scores[number], labels, groups, ranks=ranks[number], tied=tied[number], answers=size)
        for number in range(len(weights))
    ]


def _mixed(stage: FirstStage, questions: list[str]) -> Iterator[AnswerScores]:
    def under(cosines: np.ndarray | None, bm25: np.ndarray | None, weight: float) -> np.ndarray:
        return stage.answer_scores(mix(cosines, bm25, weight))

    return (partial(under, *parts) for parts in stage.parts(questions))


def _reranked(collection: Collection, questions: list[str], score_pairs: ScorePairs) -> Iterator[AnswerScores]:
    stage, texts = collection.first_stage, collection.first_stage_passages.texts
    searched = zip(questions, stage.passage_scores(questions))
    while chunk := list(islice(searched, _QUESTIONS_AT_ONCE)):
        firsts, asked, passages = [], list[str](), list[str]()
        for question, passage_scores in chunk:
            scores = stage.answer_scores(passage_scores)
            candidates = highest(scores, RERANKED)
            firsts.append((scores, candidates))
            asked += [question] * len(candidates)
            passages += (texts[passage] for passage in stage.best_passages(passage_scores, candidates))
        for (scores, candidates), pair_scores in zip(firsts, score_pairs(asked, passages).reshape(len(chunk), -1)):
            yield partial(reranked, scores, candidates, pair_scores)


def _pair_scores(model: "Model", questions: list[str], passages: list[str]) -> np.ndarray:
    pairs = Split.from_strings(model.schema, questions, passages)
    return in_order(model, pairs, model.scores, keep_autocast=model.mixed_precision_evaluation)
