"""An output layer that scikit-learn fits, in place of gradient descent."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn


@torch.no_grad()
def fit_scores(layer: nn.Linear, inputs: Tensor, targets: np.ndarray, row_weights: np.ndarray | None) -> None:
    """Set `layer` to scikit-learn's ridge regression, at its default penalty."""
    from sklearn.linear_model import Ridge

    model = Ridge().fit(inputs.cpu().double().numpy(), targets, row_weights)
    layer.weight.copy_(torch.from_numpy(model.coef_))
    layer.bias.fill_(model.intercept_)


@torch.no_grad()
def fit_linear(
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
