"""The one place where the data chooses the task."""

from typing import Any

from lightning_text.data.loaders import Negatives
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.tasks.base import Task
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.regression import Regression
from lightning_text.tasks.retrieval import Retrieval
from lightning_text.text.task_kinds import KINDS


def task_for(schema: Schema, options: Any) -> Task:
    """`options` are the model's."""
    if schema.task == "regression":
        if options.class_weights is not None:
            raise UserError("Regression has no classes for --model.class_weights. Use --data.weight_column.")
        return Regression(schema)
    if schema.multilabel:
        several = MultiLabel(schema, options.class_weights, options.label_smoothing)
        if options.label_prior:
            several.start_from_base_rates(schema)
        return several
    task = Classification(schema, options.class_weights, options.label_smoothing)
    if not KINDS[schema.kind].ranks:
        return task
    pairwise = options.ranking_loss == "pairwise"
    negatives = Negatives(options.negatives, options.negative_source) if pairwise else None
    return (Retrieval if schema.task == "retrieval" else Ranking)(task, options.margin, negatives)
