"""Classifying a text or a pair, with one label or several."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import special
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix, multilabel_stat_scores

from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.ops.batch import Batch
from lightning_text.ops.ragged import at_least_float32
from lightning_text.readers.label_rules import label_name
from lightning_text.readers.table import listing
from lightning_text.tasks.added_metrics import LABEL_DOMAINS, MetricInputs
from lightning_text.tasks.base import ClassWeights, ConstantScore, Evaluation
from lightning_text.tasks.calibration import CalibratedTask
from lightning_text.tasks.metric_names import MULTILABEL_METRICS, classification_metrics
from lightning_text.text.records import Decoder
from lightning_text.text.reliability import reliability

_TINY = 1e-12
_HALF_A_ROW = 0.5  # Added to each count, it keeps the loss finite for a label that train lacks.
_YAML_READS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_LARGEST_MATRIX = 200  # Classes. Beyond this a confusion matrix is too large to keep or read.
_FEW_CLASSES, _ENOUGH_ROWS = 0.05, 5  # Of many classes with fewer rows than this, chance leaves a few unpredicted.
_BOOSTS = np.linspace(-0.5, 1.5, 101)  # 0 takes the likeliest label, and 1 treats all classes as equally common.
_UNTUNED_BOOST = 0.25  # It puts the threshold near 0.3, about where true probabilities give the best F1.
_UNWEIGHTED_METRICS = ("accuracy", "micro_f1")  # The likeliest label is the best for these.
_TOP_LABELS = 16  # Tuning considers only this many of a row's likeliest labels.


class _Labelled(CalibratedTask):
    weights: Tensor | None

    def __init__(self, schema: Schema, class_weights: ClassWeights = None, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.labels, self.outputs, self.label_smoothing = schema.labels, len(schema.labels), label_smoothing
        self.label_counts, self.train_rows = np.array(schema.label_counts), schema.train_rows
        weights = None
        if class_weights == "balanced":
            weights = self._balanced(torch.tensor(schema.label_counts).clamp(min=1))
        elif class_weights is not None:
            if isinstance(class_weights, dict):
                class_weights = _in_label_order(class_weights, self.labels)
            if len(class_weights) != self.outputs or min(class_weights) <= 0:
                raise UserError(f"--model.class_weights needs one positive number for each of {self.labels}.")
            weights = torch.tensor(class_weights, dtype=torch.float32)
        self.register_buffer("weights", weights, persistent=False)

    def _balanced(self, counts: Tensor) -> Tensor:
        """The weights that `class_weights: balanced` stands for."""
        raise NotImplementedError

    def _counts(self, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per label: correct predictions, all predictions, true rows."""
        raise NotImplementedError

    def never_predicted(self, evaluation: Evaluation) -> tuple[list[str], int]:
        _, predicted, actual = self._counts(evaluation)
        missed = np.flatnonzero((predicted == 0) & (actual > 0))
        if len(missed) < _FEW_CLASSES * np.count_nonzero(actual):
            missed = missed[actual[missed] >= _ENOUGH_ROWS]
        return [self.labels[index] for index in missed], int(np.count_nonzero(actual))

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        hits, predicted, actual = self._counts(evaluation)
        columns = (_ratio(hits, predicted), _ratio(hits, actual), _ratio(2 * hits, predicted + actual), actual)
        rows = zip(*(column.tolist() for column in columns))
        names = ("precision", "recall", "f1", "support")
        return {"classes": {label: dict(zip(names, row)) for label, row in zip(self.labels, rows)}}

    def targets(self, labels: np.ndarray) -> list[Any]:
        return self.decoder.names(labels)


class Classification(_Labelled):
    """One label per row. With two classes, `f1` is that of the second.

    Where a class is rare, the label is the one with the highest probability / share ** `rarity_boost`, with each
    class's share of train (logit adjustment, Menon et al. 2021). For two classes that is a threshold.
    """

    rarity_boost: Tensor | None

    def __init__(self, schema: Schema, class_weights: ClassWeights = None, label_smoothing: float = 0.0) -> None:
        super().__init__(schema, class_weights, label_smoothing)
        self.rarity = -np.log(np.array(schema.label_counts).clip(1) / max(schema.train_rows, 1))
        self.monitor = self.rare_class_metric = schema.rare_class_metric
        untuned = _UNTUNED_BOOST if class_weights is None else 0.0
        self.register_buffer("rarity_boost", torch.tensor(untuned) if schema.imbalanced else None)

    @property
    def metric_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return classification_metrics(self.outputs, None if self.rarity_boost is None else self.rare_class_metric)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        assert batch.labels is not None
        logits = at_least_float32(logits)
        weights = None if self.weights is None else self.weights.to(logits.dtype)
        if batch.teacher_logits is None:
            return weighted_cross_entropy(logits, batch.labels, weights, batch.weights, self.label_smoothing)
        temperature = batch.temperature  # Its square keeps the gradients' size (Hinton et al., 2015).
        losses = temperature**2 * F.kl_div(
            (logits / temperature).log_softmax(1),
            (batch.teacher_logits.to(logits.dtype) / temperature).softmax(1),
            reduction="none",
        ).sum(1)
        losses = losses if batch.weights is None else losses * batch.weights
        return (
            losses.mean() if weights is None else (losses * weights[batch.labels]).sum() / weights[batch.labels].sum()
        )

    def weighted_mean(self, losses: Tensor, batch: Batch) -> Tensor:
        """The mean of each row's loss [B], under the class and row weights."""
        weights = torch.ones_like(losses) if self.weights is None else self.weights[batch.labels]
        return (weights * losses * (1 if batch.weights is None else batch.weights)).sum() / weights.sum()

    def loss_denominator(self, batch: Batch) -> Tensor | int:
        return len(batch) if self.weights is None or batch.labels is None else self.weights[batch.labels].sum()

    def prior_logits(self, labels: np.ndarray, row_weights: np.ndarray) -> Tensor:
        counts = torch.tensor(np.bincount(labels, row_weights, self.outputs), dtype=torch.float32) + _HALF_A_ROW
        return (counts / counts.sum()).log()

    def scores(self, logits: Tensor) -> Tensor:
        return self.final_logits(logits).softmax(-1)

    def aim_at(self, metric: str) -> None:
        self.monitor = metric
        if self.rarity_boost is not None and metric in _UNWEIGHTED_METRICS:
            self.rarity_boost.zero_()

    def tune(self, evaluation: Evaluation) -> None:
        """Rare rows are few, so the best boost is noisy. Take the middle one of those that are nearly as good."""
        rows = np.bincount(evaluation.labels)
        if self.rarity_boost is None or self.monitor in _UNWEIGHTED_METRICS or np.count_nonzero(rows) < 2:
            return
        scores, labels, top = evaluation.scores, evaluation.labels, min(self.outputs, _TOP_LABELS)
        likeliest = np.argpartition(-scores, top - 1)[:, :top]
        logs, rarity = np.log(np.take_along_axis(scores, likeliest, 1).clip(1e-38)), self.rarity[likeliest]

        def quality(boost: float) -> float:
            guesses = likeliest[np.arange(len(labels)), (logs + boost * rarity).argmax(1)]
            return _label_metrics(*self._tally(guesses, labels))["f1" if self.monitor == "f1" else "macro_f1"]

        values = np.array(list(map(quality, _BOOSTS)))
        noise = np.ptp(values) / (2 * np.sqrt(rows.sum() - rows.max()))  # It falls with the number of rare rows.
        nearly = _BOOSTS[values >= values.max() - noise]
        self.rarity_boost.fill_(nearly[len(nearly) // 2])

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        likelihood = np.take_along_axis(evaluation.scores, evaluation.labels[:, None], 1).astype(np.float64)
        values = _label_metrics(*self._counts(evaluation)) | {
            "log_loss": -np.log(likelihood.clip(_TINY)).mean(),
            "calibration_error": reliability(evaluation.scores, evaluation.labels).error,
        }
        return {name: float(values[name]) for name in self.metric_names}

    def metric_inputs(self, evaluation: Evaluation) -> MetricInputs:
        arguments = {"task": "binary" if self.outputs == 2 else "multiclass", "num_classes": self.outputs}
        given = self.decoder.class_ids(evaluation.scores)
        return MetricInputs(LABEL_DOMAINS, evaluation.labels, given, evaluation.scores, arguments)

    def example_evaluation(self) -> Evaluation:
        rows = np.arange(self.outputs + 2)
        scores = np.random.default_rng(0).dirichlet(np.ones(self.outputs), len(rows)).astype(np.float32)
        return Evaluation(rows, scores, rows % self.outputs, rows)

    def constant_score(self, evaluation: Evaluation) -> ConstantScore:
        majority, metric = int(self.label_counts.argmax()), self.metric_names[0]
        scores = np.eye(1, self.outputs, majority).repeat(len(evaluation.rows), 0)
        value = self.own_metrics(replace(evaluation, scores=scores))[metric]
        return ConstantScore(f"always giving the majority class, {self.labels[majority]!r}", metric, value)

    def error_sizes(self, evaluation: Evaluation) -> np.ndarray:
        scores = special.softmax(self.decoder.adjusted_logs(evaluation.scores), axis=1)
        return scores.max(1) - scores[np.arange(len(scores)), evaluation.labels]

    def explained_output(self, logits: Tensor) -> int:
        """The label that is given, which for a rare class need not be the likeliest."""
        return int(self.decoder.class_ids(self.scores(logits).detach().cpu().numpy())[0])

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        if self.outputs > _LARGEST_MATRIX:
            return super().report(evaluation)
        predicted, actual = torch.tensor(self.decoder.class_ids(evaluation.scores)), torch.tensor(evaluation.labels)
        matrix = multiclass_confusion_matrix(predicted, actual, self.outputs)
        return super().report(evaluation) | {"confusion": matrix.tolist()}  # Rows are true classes.

    @property
    def decoder(self) -> Decoder:
        offsets = np.zeros(self.outputs) if self.rarity_boost is None else self.rarity_boost.item() * self.rarity
        if self.calibration:  # It changes no label.
            offsets = offsets / self.calibration.temperature - self.calibration.bias
        return Decoder(
            "label", self.labels, abstention=self.abstention, offsets=offsets.tolist() if offsets.any() else None
        )

    def _balanced(self, counts: Tensor) -> Tensor:
        return self.train_rows / (self.outputs * counts)

    def _counts(self, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._tally(self.decoder.class_ids(evaluation.scores), evaluation.labels)

    def _tally(self, guesses: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hits, predicted, actual = (
            np.bincount(ids, minlength=self.outputs) for ids in (labels[guesses == labels], guesses, labels)
        )
        return hits, predicted, actual


class MultiLabel(_Labelled):
    """Any number of labels per row: those whose probability passes one threshold, tuned on validation."""

    metric_names = MULTILABEL_METRICS
    threshold: Tensor
    prior: Tensor | None

    def __init__(self, schema: Schema, class_weights: ClassWeights = None, label_smoothing: float = 0.0) -> None:
        super().__init__(schema, class_weights, label_smoothing)
        self.register_buffer("threshold", torch.tensor(0.5))
        self.register_buffer("prior", None, persistent=False)

    def start_from_base_rates(self, schema: Schema) -> None:
        """Make logits of zero mean the best guess that ignores the text."""
        counts = torch.tensor(schema.label_counts, dtype=torch.float32)
        odds = (counts + 0.5) / (schema.train_rows - counts + 0.5)
        self.prior = (odds if self.weights is None else odds * self.weights).log()

    def _shifted(self, logits: Tensor) -> Tensor:
        logits = at_least_float32(logits)
        return logits if self.prior is None else logits + self.prior

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        assert batch.labels is not None
        logits = self._shifted(logits)
        targets = batch.labels.to(logits.dtype) * (1 - self.label_smoothing) + self.label_smoothing / 2
        temperature = batch.temperature
        if batch.teacher_logits is not None:
            logits, targets = logits / temperature, (batch.teacher_logits.to(logits.dtype) / temperature).sigmoid()
        rows = None if batch.weights is None else batch.weights[:, None]
        total = F.binary_cross_entropy_with_logits(logits, targets, rows, pos_weight=self.weights, reduction="sum")
        return total * temperature**2 / len(logits)

    def prior_logits(self, labels: np.ndarray, row_weights: np.ndarray) -> Tensor:
        counts = torch.tensor(row_weights @ labels, dtype=torch.float32) + _HALF_A_ROW
        return (counts / (self.train_rows + 2 * _HALF_A_ROW - counts)).log()

    def final_logits(self, logits: Tensor) -> Tensor:
        return self.calibrated(self._shifted(logits))

    def scores(self, logits: Tensor) -> Tensor:
        return self.final_logits(logits).sigmoid()

    def tune(self, evaluation: Evaluation) -> None:
        """Pick the threshold with the best micro-F1, midway between two scores."""
        order = np.argsort(-evaluation.scores, axis=None)
        scores, truth = evaluation.scores.ravel()[order], evaluation.labels.ravel()[order]
        following = np.append(scores[1:], 0)
        f1 = 2 * truth.cumsum() / (np.arange(1, len(truth) + 1) + truth.sum())
        best = np.where(scores > following, f1, -1).argmax()
        if truth.any():
            self.threshold.fill_(float(scores[best] + following[best]) / 2)

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        return self.decoder.chosen(scores)

    def own_metrics(self, evaluation: Evaluation) -> dict[str, float]:
        hits, predicted, actual = self._counts(evaluation)
        scores = evaluation.scores.astype(np.float64)
        return {
            "micro_f1": float(_ratio(2 * hits.sum(), predicted.sum() + actual.sum())),
            "macro_f1": float(_ratio(2 * hits, predicted + actual).mean()),
            "accuracy": float((self.chosen(evaluation.scores) == evaluation.labels).all(1).mean()),
            "log_loss": float(-np.log(np.where(evaluation.labels, scores, 1 - scores).clip(_TINY)).mean()),
            "calibration_error": reliability(evaluation.scores, evaluation.labels).error,
        }

    def metric_inputs(self, evaluation: Evaluation) -> MetricInputs:
        truth, chosen = evaluation.labels.astype(np.int64), self.chosen(evaluation.scores).astype(np.int64)
        arguments = {"task": "multilabel", "num_labels": self.outputs}
        return MetricInputs(("classification",), truth, chosen, evaluation.scores, arguments)

    def example_evaluation(self) -> Evaluation:
        rows, random = np.arange(4), np.random.default_rng(0)
        scores = random.random((len(rows), self.outputs), np.float32)
        return Evaluation(rows, scores, (rows[:, None] + np.arange(self.outputs)) % 2 == 0, rows)

    def constant_score(self, evaluation: Evaluation) -> ConstantScore:
        hits = evaluation.labels.sum(0)[np.argsort(-self.label_counts, kind="stable")].cumsum()
        micro_f1 = 2 * hits / (len(evaluation.rows) * np.arange(1, len(hits) + 1) + hits[-1])
        return ConstantScore("always giving the commonest labels", "micro_f1", micro_f1.max())

    def error_sizes(self, evaluation: Evaluation) -> np.ndarray:
        wrong = (self.chosen(evaluation.scores) != evaluation.labels).any(1)
        return np.abs(evaluation.scores - evaluation.labels).sum(1) * wrong

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        return super().report(evaluation) | {"threshold": self.decoder.threshold}

    @property
    def decoder(self) -> Decoder:
        own = self.calibration.thresholds if self.calibration else None
        return Decoder("labels", self.labels, own or self.threshold.item(), self.abstention)

    def _balanced(self, counts: Tensor) -> Tensor:
        return (self.train_rows - counts).clamp(min=1) / counts

    def _counts(self, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predicted, actual = torch.tensor(self.chosen(evaluation.scores)).long(), torch.tensor(evaluation.labels).long()
        stats = multilabel_stat_scores(predicted, actual, self.outputs, average=None, validate_args=False)
        hits, false_alarms, _, _, support = stats.view(-1, 5).numpy().T
        return hits, hits + false_alarms, support


def weighted_cross_entropy(
    logits: Tensor, targets: Tensor, by_class: Tensor | None, by_row: Tensor | None, smoothing: float
) -> Tensor:
    """Row weights average 1 over the split, not the batch, so a heavy row counts the same in any batch."""
    if by_row is None:
        return F.cross_entropy(logits, targets, by_class, label_smoothing=smoothing)
    losses = F.cross_entropy(logits, targets, by_class, reduction="none", label_smoothing=smoothing)
    return (losses * by_row).sum() / (len(logits) if by_class is None else by_class[targets].sum())


def _in_label_order(by_name: dict[Any, float], labels: list[str]) -> list[float]:
    """A label that is not named weighs 1."""
    names = {label_name(label): label for label in labels}
    names = {_YAML_READS[label.lower()]: label for label in labels if label.lower() in _YAML_READS} | names
    if unknown := [name for name in by_name if label_name(name) not in names]:
        raise UserError(f"--model.class_weights names {listing(unknown)}, but the labels are {listing(labels, 30)}.")
    weights = {names[label_name(name)]: weight for name, weight in by_name.items()}
    return [weights.get(label, 1.0) for label in labels]


def _label_metrics(hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> dict[str, float]:
    f1, accuracy = _ratio(2 * hits, predicted + actual), hits.sum() / actual.sum()
    macro_f1 = f1[predicted + actual > 0].mean()  # Over the classes that occur, as scikit-learn does
    return {"accuracy": accuracy, "f1": f1[-1], "macro_f1": macro_f1, "micro_f1": accuracy}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1)
