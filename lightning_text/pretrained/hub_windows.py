"""Making one answer of the windows of a long text."""

import torch
from torch import Tensor

from lightning_text.ops.chunks import is_one_each
from lightning_text.ops.ragged import Ragged, at_least_float32


def mean_vectors(vectors: Ragged) -> Tensor:
    """[B, d]: the mean of each row's windows."""
    return vectors.values if is_one_each(vectors.layout) else vectors.mean()


def combine(logits: Ragged, regression: bool, temperature: float) -> Tensor:
    """[B, outputs], from each window's logits. A row of one window keeps its own.

    The log of the mean of their exponentials is near the mean while the windows agree, and near the maximum when one
    stands out by more than the temperature. A regression's output is in standard deviations from the mean score,
    and may stand out either way.
    """
    if is_one_each(logits.layout):
        return logits.values
    logits = logits.map(at_least_float32)
    if regression:
        return logits.sum(logits.map(torch.abs).softmax()[:, 0])
    top = logits.max().detach()
    powers = ((logits.values - logits.spread(top)) / temperature).exp()
    return top + temperature * logits.like(powers).mean().log()


def influence(logits: Ragged, regression: bool, temperature: float) -> Tensor:
    """[W]: each window's share in the highest of one row's combined logits."""
    deciding = logits.values.abs() if regression else logits.values / temperature
    return deciding[:, combine(logits, regression, temperature)[0].argmax()].softmax(0)
