"""Signs, on validation, that a run which finished is not a usable model."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from lightning_text.models.base import Model
from lightning_text.readers.table import listing
from lightning_text.tasks.base import Evaluation
from lightning_text.text.task_kinds import KINDS

# A last gain this large is fast: in points of a score, or as a share of a loss.
_FAST_GAIN, _FAST_FALL = 0.02, 0.1
_RARE = 0.2  # A class with under this share of the commonest one's rows
_SAME_START = 40  # Warnings that begin with this many of the same letters are of one kind.


def diagnose(model: Model, val: Evaluation, history: Sequence[dict[str, Any]], monitor: str) -> list[str]:
    """A sentence for each sign, with what to try. `history` has a row for each validation."""
    if model.name == "majority":
        return []
    return [
        *_no_better_than_a_constant(model, val),
        *_never_predicted(model, val),
        *_still_improving(model, history, monitor),
    ]


def _no_better_than_a_constant(model: Model, val: Evaluation) -> Iterator[str]:
    if (constant := model.task.constant_score(val)) is None:
        return
    description, metric, floor = constant
    if (-1 if model.task.lower_is_better(metric) else 1) * (val.metrics[metric] - floor) <= 1e-9:
        yield (
            f"Validation {metric} {val.metrics[metric]:.3f} is no better than {description} ({floor:.3f}). "
            f"Check the columns and labels with `lt-run inspect`. {_remedy(model)}"
        )


def _never_predicted(model: Model, val: Evaluation) -> Iterator[str]:
    missed, classes = model.task.never_predicted(val)
    if missed:
        yield (
            f"The model never predicts {len(missed):,} of the {classes:,} classes in validation: "
            f"{listing(missed)}. {_remedy(model)}"
        )


def _still_improving(model: Model, history: Sequence[dict[str, Any]], monitor: str) -> Iterator[str]:
    # A validation at step 0 is of the starting weights, and any training should beat those.
    *earlier, last = [row[f"val_{monitor}"] for row in history if row.get("step") != 0] or [0]
    if not earlier:
        return
    falls = model.task.lower_is_better(monitor)
    before = min(earlier) if falls else max(earlier)
    if last < (1 - _FAST_FALL) * before if falls else last > before + _FAST_GAIN:
        yield (
            f"Validation {monitor} was still improving fast when training ended, from {before:.3f} to {last:.3f}. "
            "Train again with a higher --trainer.max_epochs."
        )


def _remedy(model: Model) -> str:
    counts = model.schema.label_counts
    uneven = KINDS[model.schema.kind].has_classes and min(counts) < _RARE * max(counts)
    if model.schema.imbalanced:
        return "Some classes are rare: add rows of them, or try a model with a pretrained encoder."
    if uneven and model.options.class_weights is None:
        return "Some classes are rare: try --model.class_weights balanced with --monitor macro_f1, or add rows of them."
    return "Try a higher --trainer.max_epochs or another --model.lr." if model.by_gradient else "Try another model."


def warnings_of_folds(folds: Sequence[list[str]]) -> list[str]:
    """One of each kind that the folds have. Their figures differ, but they begin alike."""
    if len(folds) == 1:
        return folds[0]
    kinds = defaultdict(list)
    for warning in chain(*folds):
        kinds[re.sub(r"[\d.,-]+", "", warning)[:_SAME_START]].append(warning)
    return [f"In {len(found)} of {len(folds)} folds, such as this one: {found[0]}" for found in kinds.values()]
