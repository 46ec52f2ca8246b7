"""What every task provides, and the scored rows that it works on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from torch import Tensor, nn

from lightning_text.data.loaders import Negatives
from lightning_text.errors import UserError
from lightning_text.ops.batch import Batch
from lightning_text.tasks.added_metrics import AddedMetric, MetricInputs, MetricSpec, find_class
from lightning_text.tasks.heads import PairHead
from lightning_text.tasks.metric_names import LOWER_IS_BETTER
from lightning_text.text.lexicon import Indices
from lightning_text.text.records import Decoder, Record

ClassWeights = Literal["balanced"] | list[float] | dict[Any, float] | None


@dataclass
class Evaluation:
    """A scored split, in row order."""

    rows: Indices
    scores: np.ndarray  # Probabilities [N, K], or ranking or regression scores [N]
    labels: np.ndarray
    groups: Indices
    metrics: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: Batch, scores: Tensor) -> "Evaluation":
        nothing = np.zeros_like(batch.rows)
        labels = nothing if batch.labels is None else batch.labels.cpu().numpy()
        return cls(batch.rows, scores.cpu().numpy(), labels, nothing if batch.groups is None else batch.groups)

    def only(self, wanted: np.ndarray) -> "Evaluation":
        """Some of the rows, with no metrics."""
        return Evaluation(self.rows[wanted], self.scores[wanted], self.labels[wanted], self.groups[wanted])

    @classmethod
    def merge(cls, parts: list["Evaluation"]) -> "Evaluation":
        """Join batches from any number of ranks, leaving out filler rows."""
        rows = np.concatenate([part.rows for part in parts])
        order = np.argsort(rows)[np.count_nonzero(rows < 0) :]
        columns = ([getattr(part, name) for part in parts] for name in ("scores", "labels", "groups"))
        scores, labels, groups = (np.concatenate(column)[order] for column in columns)
        return cls(rows[order], scores, labels, groups)


class ConstantScore(NamedTuple):
    """What a model scores without reading the text."""

    description: str
    metric: str
    value: float


class Task(nn.Module):
    """Whatever differs between tasks. A module, so that what it tunes (a threshold) is saved with the weights."""

    outputs: int  # The width of a model's last layer
    metric_names: tuple[str, ...]  # The first picks the best checkpoint, unless the user names another.
    pair_head: type[PairHead] = PairHead  # From the vectors of two texts to the outputs
    negatives: Negatives | None = None  # What the DataModule must draw for a pairwise loss, if that is the loss

    def __init__(self) -> None:
        super().__init__()
        self.added_metrics: dict[str, AddedMetric] = {}

    @property
    def per_row(self) -> "Task":
        """The task that each row poses by itself."""
        return self

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError

    def loss_denominator(self, batch: Batch) -> Tensor | int:
        """What `loss` divides its sum over this batch by."""
        return len(batch)

    def prior_logits(self, labels: np.ndarray, row_weights: np.ndarray) -> Tensor:
        """[outputs]: the best logits for these training rows that ignore the text."""
        raise NotImplementedError

    def scores(self, logits: Tensor) -> Tensor:
        """What `Evaluation.scores` holds."""
        raise NotImplementedError

    def aim_at(self, metric: str) -> None:
        """Tune any decision rule for this metric, which picks the best checkpoint."""

    def tune(self, evaluation: Evaluation) -> None:
        """Fit any decision rule to the validation split."""

    def forget_calibration(self) -> None:
        """The weights that it was fitted to are about to change."""

    def lower_is_better(self, metric: str) -> bool:
        added = self.added_metrics.get(metric)
        return metric in LOWER_IS_BETTER if added is None else not added.higher_is_better

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        """Those of `metric_names`."""
        raise NotImplementedError

    def metric_inputs(self, evaluation: Evaluation) -> MetricInputs:
        """What an added metric is computed from."""
        raise UserError("--metrics needs labels or scores to compare with, and this task has neither.")

    def example_evaluation(self) -> Evaluation:
        """Made-up rows of the right shapes, on which added metrics are tried."""
        rows = np.arange(4)
        return Evaluation(rows, rows + 1.5, rows % 2, rows // 2)

    def metrics(self, evaluation: Evaluation) -> dict[str, float]:
        """The task's own, then any that were added."""
        if not self.added_metrics:
            return self.own_metrics(evaluation)
        inputs = self.metric_inputs(evaluation)
        return self.own_metrics(evaluation) | {name: metric(inputs) for name, metric in self.added_metrics.items()}

    def add_metrics(self, specs: Iterable[MetricSpec] | None) -> None:
        for metric in map(AddedMetric, specs or ()):
            earlier = self.added_metrics.get(metric.name)
            if metric.name in (*self.metric_names, "loss") or (earlier and not earlier.same_as(metric)):
                raise UserError(
                    f"--metrics: there is a metric called {metric.name} already. Leave it out, or name the new one: "
                    f"{{metric: {metric.cls.__name__}, name: another_name}}."
                )
            if not earlier:
                metric.check(self.metric_inputs(self.example_evaluation()))
                self.added_metrics[metric.name] = metric

    def choose_monitor(self, monitor: str | None) -> str:
        """The metric that picks the best checkpoint. One of torchmetrics is added if need be."""
        name = (monitor or self.metric_names[0]).removeprefix("val_")
        if name in self.metric_names:
            return name
        if name not in self.added_metrics:
            if find_class(name) is None:
                choices = ", ".join([*self.metric_names, *self.added_metrics])
                raise UserError(
                    f"This task has no {name} to monitor. Choose from: {choices}. "
                    "The name of a torchmetrics class, such as AUROC, works too."
                )
            self.add_metrics([name])
        if self.added_metrics[name].higher_is_better is None:
            raise UserError(f"--monitor {name} needs a direction. Give it `higher_is_better` in --metrics.")
        return name

    def split_loss(self, evaluation: Evaluation) -> float | None:
        """How well a split's scores fit, more finely than a count of right answers can say. It breaks ties."""
        return evaluation.metrics.get("log_loss")

    def constant_score(self, evaluation: Evaluation) -> ConstantScore | None:
        return None

    def never_predicted(self, evaluation: Evaluation) -> tuple[list[str], int]:
        """The split's classes that no row was given, and how many classes it has."""
        return [], 0

    def error_sizes(self, evaluation: Evaluation) -> np.ndarray:
        """[N]: how wrong each row is, and 0 or less if it is right."""
        raise NotImplementedError

    def explained_output(self, logits: Tensor) -> int:
        """The output that the views of a one-row batch are about."""
        return int(logits.argmax())

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        """Detail beyond the metrics, such as per-class scores."""
        return {}

    @property
    def decoder(self) -> Decoder:
        """How scores become records, with whatever has been tuned so far. A bundle stores it."""
        return Decoder("score")

    def decode(self, scores: np.ndarray, top_k: int | None = None) -> list[Record]:
        """One prediction per row, as `lt-run predict` prints it."""
        return self.decoder(scores, top_k)

    def stored_records(self, evaluation: Evaluation) -> list[Record]:
        """What a run's file of predictions says of each row."""
        top_k = self.decoder.stored_top_k
        return self.decode(evaluation.scores, top_k) if top_k else self.decode(evaluation.scores)

    def targets(self, labels: np.ndarray) -> list[Any]:
        """The true labels, in the terms of `decode`."""
        return labels.tolist()
