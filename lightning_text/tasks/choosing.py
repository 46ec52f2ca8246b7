"""The one place where the data chooses the task."""

from typing import Any

from lightning_text.data.loaders import Negatives
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.tasks.base import Task
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.regression import Regression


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
    if schema.task != "qa":
        return task
    pairwise = options.ranking_loss == "pairwise"
    return Ranking(task, options.margin, Negatives(options.negatives, options.negative_source) if pairwise else None)
