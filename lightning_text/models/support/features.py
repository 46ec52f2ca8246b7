"""Joining a table's feature columns to any model, which need not know of them."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.split import Split
from lightning_text.layers.features import FeatureLayer
from lightning_text.ops.batch import Batch

_MAX_ROWS, _MAX_CELLS = 20_000, 20_000_000  # Of the training split, for the starting weights


def join_features(model: Any, arguments: tuple[Any, ...], logits: Any) -> Tensor | None:
    """A forward hook. Under DDP, Lightning's steps come through here too, but with more than a batch."""
    if model.feature_layer is None or model.own_features or len(arguments) != 1 or not isinstance(arguments[0], Batch):
        return None
    return with_features(model, logits, arguments[0])


def with_features(model: Any, logits: Tensor, batch: Batch) -> Tensor:
    """`model(batch)` does this itself. A `loss` that computes its logits another way must call it."""
    if model.feature_layer is None or batch.features is None:
        return logits
    return model.feature_layer.join(logits, batch.features)


def start_features(model: Any, train: Split) -> None:
    """Start from a linear model of the features alone: at an encoder's learning rate they could never catch up.

    A model that is fitted at once keeps these weights, so there they are fitted to what its own scores leave open.
    """
    layer: FeatureLayer | None = model.feature_layer
    fitted_already = model.own_features and not model.by_gradient
    if layer is None or not layer.weight.numel() or model.task.negatives or fitted_already:
        return
    outputs, width = layer.weight.shape
    rows = np.random.default_rng(0).permutation(len(train))[: min(_MAX_ROWS, _MAX_CELLS // max(outputs, width))]
    batch = train.batch(np.sort(rows))
    own = torch.zeros(len(batch), outputs)
    if not model.by_gradient:
        scores = model(batch).detach()
        own[:, -1 if scores.dim() == 1 else slice(None)] = scores
    weight, bias = torch.zeros(outputs, width, requires_grad=True), torch.zeros(outputs, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        penalty = weight.square().sum() / (2 * len(batch))  # As scikit-learn's C = 1
        total = model.task.loss(own + cast(Tensor, batch.features) @ weight.T + bias, batch) + penalty
        total.backward()
        return total

    optimizer.step(loss)
    with torch.no_grad():
        layer.weight.copy_(weight)
