"""The ABCNN paper's steps beyond gradient descent: blocks trained in turn, and a classifier refitted to them."""

from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor, nn

from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models.support.evaluator import is_training
from lightning_text.tasks.regression import Regression
from lightning_text.text.lexicon import Indices

_SAMPLE = 2048  # Training rows that set the output layer's starting point


class StagedTraining(Callback):
    """It carries out the options `first_block_epochs` and `refit`."""

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        epochs = model.options.first_block_epochs
        if 0 < (trainer.max_epochs or 0) <= epochs:
            raise UserError("--model.first_block_epochs must be below --trainer.max_epochs, or no block is added.")
        model.active_blocks.fill_(1 if trainer.current_epoch < epochs else model.options.blocks)

    def on_before_optimizer_step(self, trainer: Trainer, model: Any, optimizer: Any) -> None:
        # Dropping gradients here freezes a block without changing what DDP expects of the backward pass.
        if epochs := model.options.first_block_epochs:
            for network in model.networks:
                frozen = network.blocks[1:] if trainer.current_epoch < epochs else network.blocks[:1]
                frozen.zero_grad()

    def on_validation_start(self, trainer: Trainer, model: Any) -> None:
        if is_training(model):
            _refit(model)

    def on_train_end(self, trainer: Trainer, model: Any) -> None:
        _refit(model.eval())
        model.train()


def start_output(model: Any, train: Split) -> None:
    """Standardise the untrained network's similarities, and start the output layer from a fit to them."""
    rows = np.sort(np.random.default_rng(0).permutation(len(train))[:_SAMPLE])
    _fit_output(model, model.output, "logistic", train, rows, standardise=True)


def _refit(model: Any) -> None:
    if model.refitted is not None:
        train = model.trainer.train_dataloader.split
        _fit_output(model, model.refitted, model.options.refit, train, np.arange(len(train)))


@torch.no_grad()
def _fit_output(
    model: Any, layer: nn.Linear, kind: Any, train: Split, rows: Indices, standardise: bool = False
) -> None:
    ordered = rows[np.argsort(train.sizes[rows], kind="stable")]
    batches = [train.batch(part).to(model.device) for part in np.split(ordered, range(256, len(rows), 256))]
    compared = [model.compare(batch) for batch in batches]
    if standardise:
        model.standardiser.measure([torch.cat(parts) for parts in zip(*compared)])
    inputs, task = torch.cat(list(map(model.output_inputs, compared, batches))), model.task.per_row
    weights = None if train.weights is None else train.weights[ordered]
    labels = np.asarray(train.labels)[ordered]
    if isinstance(task, Regression):
        _fit_ridge(layer, inputs, task.standardised(labels), weights)
    else:
        _fit_classifier(layer, kind, inputs, labels, task.weights, weights)


def _fit_ridge(layer: nn.Linear, inputs: Tensor, targets: np.ndarray, row_weights: np.ndarray | None) -> None:
    """Set `layer` to scikit-learn's ridge regression, at its default penalty."""
    from sklearn.linear_model import Ridge

    model = Ridge().fit(inputs.cpu().double().numpy(), targets, row_weights)
    layer.weight.copy_(torch.from_numpy(model.coef_))
    layer.bias.fill_(model.intercept_)


def _fit_classifier(
    layer: nn.Linear,
    kind: Literal["logistic", "svm"],
    inputs: Tensor,
    labels: np.ndarray,
    class_weights: Tensor | None,
    row_weights: np.ndarray | None = None,
) -> None:
    """Set `layer` to scikit-learn's logistic regression or linear SVM, at its default penalty."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    classes = np.unique(labels)
    # A class that these rows lack gets the odds of half a row.
    weight, bias = np.zeros(layer.weight.shape), np.full(layer.bias.shape, np.log(0.5 / len(labels)))
    bias[classes] = 0
    if len(classes) > 1:
        model = LogisticRegression(max_iter=1000) if kind == "logistic" else LinearSVC(random_state=0)
        weights = None if class_weights is None else class_weights.cpu().double().numpy()[labels]
        if row_weights is not None:
            weights = row_weights if weights is None else weights * row_weights
        model.fit(inputs.cpu().double().numpy(), labels, sample_weight=weights)
        scored = classes[-len(model.coef_) :]  # Of two classes only the second has a score.
        weight[scored], bias[scored] = model.coef_, model.intercept_
    layer.weight.copy_(torch.from_numpy(weight))
    layer.bias.copy_(torch.from_numpy(bias))
