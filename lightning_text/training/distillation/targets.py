"""A student's targets: the teacher's scores, mixed with the true label on training rows."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import special

from lightning_text.data.corpus import Corpus
from lightning_text.data.split import label_array
from lightning_text.text.task_kinds import KINDS
from lightning_text.training.distillation.teacher import Teacher
from lightning_text.training.distillation.texts import with_column

_TINY = 1e-12


def targets(
    teacher: Teacher, corpus: Corpus, table: pa.Table, scores: np.ndarray, label_weight: float
) -> tuple[pa.Table, np.ndarray | None]:
    """The table with a label in every row, and its logits."""
    truth = label_array(corpus.splits["train"], len(corpus.labels))
    assert truth is not None
    soft = scores.astype(np.float32)
    if corpus.task == "regression":
        return with_column(table, "label", _mixed(soft, truth, label_weight).astype(np.float64)), None
    decisions: list[Any]
    if corpus.multilabel:
        decisions = [np.flatnonzero(row).tolist() for row in teacher.chosen(soft)]
        soft = _mixed(soft, truth, label_weight)
        logits = np.log(soft.clip(_TINY)) - np.log((1 - soft).clip(1e-7))  # Single precision has nothing smaller.
    else:
        if KINDS[corpus.task].ranks:
            soft = _chances_of_correct(soft, truth)
            decisions = _correct_answers(table, soft)
        else:
            decisions = teacher.class_ids(soft).tolist()
        logits = np.log(_mixed(soft, truth, label_weight).clip(_TINY))
    # The teacher's decisions serve class weights, and students that can only learn from labels.
    labels = corpus.splits["train"]["label"].to_pylist() + decisions[len(truth) :]
    return with_column(table, "label", labels), logits.astype(np.float16)


def _mixed(soft: np.ndarray, truth: np.ndarray, label_weight: float) -> np.ndarray:
    """Mix the true labels into the first rows, which are the training split's, in place."""
    own = len(truth)
    soft[:own] *= 1 - label_weight
    if truth.ndim == soft.ndim:
        soft[:own] += label_weight * truth
    else:
        soft[np.arange(own), truth] += label_weight
    return soft


def _chances_of_correct(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[N, 2]. A ranker's scores have no scale of their own, so the training rows give them one."""
    from sklearn.linear_model import LogisticRegression

    own = scores[: len(truth)]
    standard = (scores - own.mean()) / max(own.std(), 1e-6)
    line = LogisticRegression().fit(standard[: len(truth), None], truth)
    logits = line.coef_.item() * standard + line.intercept_.item()
    return special.expit(np.stack([-logits, logits], 1)).astype(np.float32)


def _correct_answers(table: pa.Table, scores: np.ndarray) -> list[int]:
    """Those that are more likely correct than not, and at least each question's best: a pairwise loss needs one."""
    groups = table["group"].combine_chunks().dictionary_encode().indices.to_numpy()
    best = np.zeros(groups.max() + 1, scores.dtype)
    np.maximum.at(best, groups, scores[:, 1])
    return (scores[:, 1] >= best[groups].clip(max=0.5)).astype(int).tolist()
