"""Fitting a classifier's calibration to its validation split."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy import special

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.inference.calibrate import familiarity, rules
from lightning_text.inference.calibrate.thresholds import Promise
from lightning_text.models.base import Model
from lightning_text.models.scoring import embedded, in_order
from lightning_text.ops.precision import full_precision
from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.calibration import CalibratedTask, Calibration
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.training.answering import (
    Share,
    Strings,
    distinct_rows,
    evaluation_of,
    right_rows,
    share,
    strings_of,
)

_FEW_ROWS = 100


class Fitted(NamedTuple):
    before: dict[str, float]  # Validation's metrics with no calibration
    val: Evaluation
    refused: np.ndarray | None  # For each validation row, if the model now abstains
    known_recall: Share | None  # Of the out-of-scope texts that were given


def fit_calibration(model: Model, data: TextDataModule, promise: Promise, outside: Strings | None) -> Fitted:
    """Give the model's task a calibration, in place of any that it had."""
    distinct = _distinct(data)
    before, val = _fit_probabilities(model, data, distinct)
    if promise.precision is None and promise.coverage is None:
        if (rows := int(distinct.sum())) < _FEW_ROWS:
            promise.warnings.append(f"Validation has only {rows} rows, so this calibration is rough.")
        if outside is None:
            return Fitted(before, val, None, None)
    refused, known_recall = _fit_thresholds(model, data, val, distinct, promise, outside)
    return Fitted(before, evaluation_of(model, val.scores, val.labels), refused, known_recall)


def fit_on_folds(model: Model, folds: Iterable[tuple[Model, TextDataModule]]) -> Fitted:
    """The same for a model that was trained on all its rows, from the models of a cross-validation of its recipe."""
    outputs, labels, distinct, thresholds = [], [], [], []
    for fold, data in folds:
        outputs.append(_outputs(fold, data))
        labels.append(data.split("val").labels)
        distinct.append(_distinct(data))
        thresholds += [fold.task.threshold.item()] if isinstance(fold.task, MultiLabel) else []
    pooled, truth, task = torch.cat(outputs), np.concatenate(cast(Any, labels)), model.task
    if isinstance(task, MultiLabel):  # With no validation split, it takes the folds' threshold.
        task.threshold.fill_(float(np.median(thresholds)))
    elif isinstance(task, Classification):
        task.calibration = None
        task.tune(evaluation_of(model, task.scores(pooled).cpu().numpy(), truth))
    return Fitted(*_fit_temperature(model, pooled, truth, np.concatenate(distinct)), None, None)


def _distinct(data: TextDataModule) -> np.ndarray:
    return distinct_rows(data.corpus.splits["val"], np.asarray(data.split("val").labels))


def _outputs(model: Model, data: TextDataModule) -> torch.Tensor:
    outputs = torch.from_numpy(in_order(model, data.split("val"), model, data.options.eval_batch_size))
    if not outputs.isfinite().all():
        raise UserError("This model's scores on validation are not all numbers, so it cannot be calibrated.")
    return outputs.to(model.device)


def _fit_probabilities(model: Model, data: TextDataModule, distinct: np.ndarray) -> tuple[dict[str, float], Evaluation]:
    split = data.split("val")
    assert split.labels is not None
    before, val = _fit_temperature(model, _outputs(model, data), split.labels, distinct)
    rows = np.arange(min(len(split), 8))
    with torch.inference_mode(), full_precision(model.device):
        own = model.scores(split.batch(rows).to(model.device)).cpu().numpy()
    if not np.allclose(own, val.scores[rows], atol=1e-3):
        raise UserError(f"{type(model).__name__} has a `scores` of its own, which a temperature would not reach.")
    return before, val


def _fit_temperature(
    model: Model, outputs: torch.Tensor, labels: np.ndarray, distinct: np.ndarray
) -> tuple[dict[str, float], Evaluation]:
    """The metrics before, and the scores after."""
    task = model.task
    assert isinstance(task, Classification | MultiLabel)

    def scored() -> Evaluation:
        return evaluation_of(model, task.scores(outputs).cpu().numpy(), labels)

    task.calibration = None
    before = scored().metrics
    weighted = None if task.weights is None else task.weights.double().log().cpu().numpy()
    if isinstance(task, MultiLabel):
        logits = (outputs if task.prior is None else outputs + task.prior).double().cpu().numpy()
        temperature, biases = rules.fit_platt(logits[distinct], labels[distinct], weighted)
        bias = biases[0] if weighted is None else biases
        same_labels = special.expit(special.logit(task.threshold.item()) / temperature + bias)
        task.calibration = Calibration(temperature, bias.tolist(), same_labels.tolist())
    else:
        trends = np.array([task.rarity, *([] if weighted is None else [weighted])])
        skewed, logits = weighted is not None or model.schema.imbalanced, outputs.double().cpu().numpy()
        temperature, biases = rules.fit_temperature_and_biases(logits[distinct], labels[distinct], trends, skewed)
        task.calibration = Calibration(temperature, biases.tolist() if biases.any() else 0.0)
    return before, scored()


def _fit_thresholds(
    model: Model, data: TextDataModule, val: Evaluation, distinct: np.ndarray, promise: Promise, outside: Strings | None
) -> tuple[np.ndarray, Share | None]:
    task, schema, encode = model.task, model.schema, partial(embedded, model)
    assert isinstance(task, CalibratedTask) and task.calibration
    rule = familiarity.from_training(model, data.split("train"), outside and outside[0])
    all_scores, val = val.scores, val.only(distinct)
    all_signals = rule.signals(schema, all_scores, *strings_of(data.corpus.splits["val"]), encode)
    signals, confidence = all_signals[distinct], task.decoder.confidence
    known = None
    if outside is not None:
        known_scores = in_order(model, Split.from_strings(schema, *outside), model.scores)
        known = familiarity.as_if_new(rule, rule.signals(schema, known_scores, *outside, encode))
        rule = replace(rule, weights=familiarity.fit_weights(rule.weights, signals, known))

    # A multi-label row is seldom wholly right, and is still worth answering.
    right = right_rows(task.decoder, val.scores, val.labels) | schema.multilabel
    levels = signals @ rule.weights, right, None if known is None else known @ rule.weights
    rule = replace(rule, min_familiarity=promise.min_familiarity(*levels, schema.multilabel))
    familiar, thresholds = ~rule.declines(confidence(val.scores), signals), task.calibration.thresholds
    if not schema.multilabel:
        rule = replace(rule, min_probability=promise.min_probability(confidence(val.scores), right, familiar))
    elif promise.precision or promise.coverage:
        usual = np.broadcast_to(task.decoder.threshold, task.outputs).tolist()
        thresholds = promise.label_thresholds(val.scores, val.labels, familiar, schema.labels, usual)
    task.calibration = replace(task.calibration, thresholds=thresholds, abstention=rule)

    recall = None if known is None else share(rule.declines(confidence(known_scores), known))
    if recall is not None and recall.value - (~familiar).mean() < 0.5:
        promise.warnings.append(
            f"The out-of-scope texts are hard to tell from the rest: {recall.value:.0%} of them are declined, and "
            f"{(~familiar).mean():.0%} of validation is declined as unfamiliar. Check that file, ask for less "
            "coverage, or try a model with a pretrained encoder."
        )
    return rule.declines(confidence(all_scores), all_signals), recall
