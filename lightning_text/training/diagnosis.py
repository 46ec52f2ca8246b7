"""Signs, on validation, that a run which finished is not a usable model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lightning_text.models.base import Model
from lightning_text.readers.table import listing
from lightning_text.tasks.base import LOWER_IS_BETTER, Evaluation
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.regression import Regression

# A last gain this large is fast: in points of a score, or as a share of a loss.
_FAST_GAIN, _FAST_FALL = 0.02, 0.1
_RARE = 0.2  # A class with under this share of the commonest one's rows


def diagnose(model: Model, val: Evaluation, history: Sequence[dict[str, Any]], monitor: str) -> list[str]:
    """A sentence for each sign, with what to try. `history` has a row for each validation."""
    if model.name == "majority":
        return []
    return [*_no_better_than_a_constant(model, val), *_never_predicted(model, val), *_still_improving(history, monitor)]


def _no_better_than_a_constant(model: Model, val: Evaluation) -> Iterator[str]:
    task, counts = model.task, np.array(model.schema.label_counts)
    if isinstance(task, Ranking):
        constant, floor = "a random order", task.metrics(replace(val, scores=np.zeros_like(val.scores)))["map"]
    elif isinstance(task, MultiLabel):
        hits = val.labels.sum(0)[np.argsort(-counts, kind="stable")].cumsum()
        micro_f1 = 2 * hits / (len(val.rows) * np.arange(1, len(hits) + 1) + hits[-1])
        constant, floor = "always giving the commonest labels", micro_f1.max()
    elif isinstance(task, Classification):
        constant = f"always giving the majority class, {task.labels[counts.argmax()]!r}"
        majority = np.eye(1, task.outputs, int(counts.argmax())).repeat(len(val.rows), 0)
        floor = task.metrics(replace(val, scores=majority))[task.metric_names[0]]
    elif isinstance(task, Regression):
        constant, floor = "always giving the mean score", np.sqrt(np.mean((val.labels - task.mean) ** 2))
    else:
        return
    metric = "rmse" if isinstance(task, Regression) else task.metric_names[0]
    if (-1 if metric in LOWER_IS_BETTER else 1) * (val.metrics[metric] - floor) <= 1e-9:
        yield (
            f"Validation {metric} {val.metrics[metric]:.3f} is no better than {constant} ({floor:.3f}). "
            f"Check the columns and labels with `lt-run inspect`. {_remedy(model)}"
        )


def _never_predicted(model: Model, val: Evaluation) -> Iterator[str]:
    if not isinstance(task := model.task, Classification | MultiLabel):
        return
    _, predicted, actual = task._counts(val)
    if missed := [task.labels[index] for index in np.flatnonzero((predicted == 0) & (actual > 0))]:
        yield (
            f"The model never predicts {len(missed):,} of the {np.count_nonzero(actual):,} classes in validation: "
            f"{listing(missed)}. {_remedy(model)}"
        )


def _still_improving(history: Sequence[dict[str, Any]], monitor: str) -> Iterator[str]:
    *earlier, last = [row[f"val_{monitor}"] for row in history] or [0]
    if not earlier:
        return
    falls = monitor in LOWER_IS_BETTER
    before = min(earlier) if falls else max(earlier)
    if last < (1 - _FAST_FALL) * before if falls else last > before + _FAST_GAIN:
        yield (
            f"Validation {monitor} was still improving fast when training ended, from {before:.3f} to {last:.3f}. "
            "Train again with a higher --trainer.max_epochs."
        )


def _remedy(model: Model) -> str:
    counts = model.schema.label_counts
    uneven = model.schema.task not in ("qa", "regression") and min(counts) < _RARE * max(counts)
    if model.schema.imbalanced:
        return "Some classes are rare: add rows of them, or try a model with a pretrained encoder."
    if uneven and model.options.class_weights is None:
        return "Some classes are rare: try --model.class_weights balanced with --monitor macro_f1, or add rows of them."
    return "Try a higher --trainer.max_epochs or another --model.lr." if model.by_gradient else "Try another model."
