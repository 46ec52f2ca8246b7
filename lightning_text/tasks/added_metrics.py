"""Metrics of torchmetrics that the user adds by name to a task's own."""

import importlib
import inspect
import logging
import math
import re
import warnings
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric

from lightning_text.errors import UserError

log = logging.getLogger(__name__)
MetricSpec = str | dict[str, Any]  # A class's name; or `metric`, its arguments, and any `name` and `higher_is_better`

LABEL_DOMAINS = ("classification", "nominal", "clustering")
_DOMAINS = (*LABEL_DOMAINS, "regression", "retrieval")
# Class names of the metrics that take probabilities. The others get the model's own decisions, as its metrics do.
_TAKES_PROBABILITIES = re.compile(
    "AUC|EER|AveragePrecision|AtFixed|AtSpec|AtSens|Calibration|Hinge|Ranking|Coverage|Curve|ROC"
)
# Class names of the metrics whose direction torchmetrics leaves open
_HIGHER = re.compile("Specificity|PredictiveValue|AtFixed|CorrCoef|RandScore|MutualInfo")
_LOWER = re.compile("EER|Deviance")
_METRIC_ERRORS = (
    TypeError,
    ValueError,
    RuntimeError,
    IndexError,
    AssertionError,
    ImportError,
)  # As torchmetrics raises them


@dataclass
class MetricInputs:
    """A scored split, in the terms of torchmetrics."""

    domains: tuple[str, ...]  # The packages of torchmetrics whose metrics suit the task
    targets: np.ndarray
    decisions: np.ndarray  # Class ids [N], marks [N, K], or predicted numbers [N]
    probabilities: Any = None  # [N, K]
    arguments: dict[str, Any] = field(default_factory=dict)  # Such as `task` and `num_classes`, where accepted
    ranks: Any = None  # [N] for retrieval metrics: distinct, in (0, 1], and higher for a better candidate
    questions: Any = None  # [N]


class AddedMetric:
    def __init__(self, spec: MetricSpec) -> None:
        self.spec, self.arguments = spec, dict(spec) if isinstance(spec, dict) else {"metric": spec}
        written = self.arguments.pop("metric", None)
        if not isinstance(written, str):
            raise UserError(f"--metrics has {spec}. Write a name such as AUROC, or {{metric: FBetaScore, beta: 2.0}}.")
        if (cls := find_class(written)) is None:
            close = get_close_matches(_lookup_key(written), _classes(), 3)
            hint = f" Did you mean {' or '.join(_classes()[key].__name__ for key in close)}?" if close else ""
            raise UserError(f"--metrics: torchmetrics has no metric {written} for labels or scores.{hint}")
        self.cls, self.name = cls, self.arguments.pop("name", written)
        self.higher_is_better = self.arguments.pop("higher_is_better", None)
        if not (isinstance(self.name, str) and re.fullmatch(r"\w+", self.name)):
            raise UserError(f"--metrics: the name {self.name!r} may have only letters, digits and underscores.")
        if not isinstance(self.higher_is_better, bool | None):
            raise UserError(f"--metrics: higher_is_better of {self.name} must be true or false.")

    def same_as(self, other: "AddedMetric") -> bool:
        return (self.cls, self.arguments) == (other.cls, other.arguments)

    def check(self, example: MetricInputs) -> None:
        """Refuse a metric that does not fit the task before any training is spent, and find its direction."""
        try:
            with warnings.catch_warnings(action="ignore"):
                metric = self._build(example)
                self._compute(metric, example)
        except _METRIC_ERRORS as error:
            raise UserError(f"--metrics: {self.name} does not fit this task, or its arguments: {error}") from error
        if self.higher_is_better is None:
            self.higher_is_better = _direction(metric)

    def __call__(self, inputs: MetricInputs) -> float:
        """NaN where the metric is undefined, as a correlation with a constant is."""
        try:
            with warnings.catch_warnings(action="ignore"):  # They would repeat at every validation.
                return self._compute(self._build(inputs), inputs)
        except _METRIC_ERRORS as error:
            log.warning("%s is undefined on these rows: %s", self.name, error)
            return math.nan

    def _build(self, inputs: MetricInputs) -> Metric:
        # A class such as AUROC chooses its binary, multiclass or multilabel form in `__new__`.
        accepted = inspect.signature(self.cls.__new__ if "__new__" in vars(self.cls) else self.cls.__init__).parameters
        filled_in = {name: value for name, value in inputs.arguments.items() if name in accepted}
        return self.cls(**filled_in | self.arguments, sync_on_compute=False)  # Every rank has every row already.

    def _compute(self, metric: Metric, inputs: MetricInputs) -> float:
        kind, domain = type(metric).__name__, type(metric).__module__.split(".")[1]
        if domain not in inputs.domains:
            raise ValueError(f"it is a {domain} metric.")
        if kind.startswith("Binary") and inputs.arguments.get("task") == "multiclass":
            raise ValueError("it is for two classes.")
        predictions, more = inputs.decisions, {}
        decides_itself = "threshold" in self.arguments or "top_k" in self.arguments
        if domain == "retrieval":
            predictions, more = inputs.ranks, {"indexes": torch.tensor(inputs.questions)}
        elif domain == "classification" and (decides_itself or _TAKES_PROBABILITIES.search(kind)):
            second_of_two = kind.startswith("Binary") and inputs.targets.ndim == 1
            predictions = inputs.probabilities[:, -1] if second_of_two else inputs.probabilities
        metric.update(torch.tensor(predictions), torch.tensor(inputs.targets), **more)
        value = metric.compute()
        if isinstance(value, tuple) and re.search("AtFixed|AtSpec|AtSens|Kendall", kind):
            value = value[0]  # The second is a threshold or a p-value.
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            raise ValueError("it gives several numbers, not one. Set `average` if it has that argument.")
        return float(value)


def find_class(name: str) -> type[Metric] | None:
    """By its name in any case, with or without underscores."""
    return _classes().get(_lookup_key(name))


def _lookup_key(name: str) -> str:
    return name.lower().replace("_", "")


@cache
def _classes() -> dict[str, type[Metric]]:
    modules = [importlib.import_module(f"torchmetrics.{domain}") for domain in _DOMAINS]
    return {_lookup_key(name): getattr(module, name) for module in modules for name in module.__all__}


def _direction(metric: Metric) -> bool | None:
    if metric.higher_is_better is not None:
        return metric.higher_is_better
    if _LOWER.search(type(metric).__name__):
        return False
    return True if _HIGHER.search(type(metric).__name__) else None
