"""Encoding the windows of long texts in bounded memory, and making one answer of their logits."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from lightning_text.ops.kernels import to_device
from lightning_text.ops.ragged import Layout, Ragged, at_least_float32
from lightning_text.ops.tracing import exporting

Inputs = dict[str, Tensor]  # An encoder's arguments, each [W, L]
_PIECES_AT_ONCE = 8192  # Padding included. It is what a batch of 32 rows cut at 256 pieces holds.


def is_one_each(layout: Layout) -> bool:
    """Whether every row is known to be a single window. An exported graph must work for any rows."""
    return not exporting() and layout.total == len(layout)


def in_chunks(encode: Callable[[Inputs], Tensor], inputs: Inputs, sizes: np.ndarray) -> Tensor:
    """`encode(inputs)`, for a chunk of windows of similar size at a time.

    Training keeps the activations of the first chunk alone, and computes the others again for the backward pass.
    """
    order, device = np.argsort(-sizes, kind="stable"), inputs["attention_mask"].device
    vectors, start = [], 0
    while start < len(order):
        longest = int(sizes[order[start]])
        rows = order[start : start + max(1, _PIECES_AT_ONCE // longest)]
        index = to_device(rows, device)
        chunk = {name: values[index, :longest] for name, values in inputs.items()}
        recompute = torch.is_grad_enabled() and start > 0
        vectors.append(checkpoint(encode, chunk, use_reentrant=False) if recompute else encode(chunk))
        start += len(rows)
    return torch.cat(vectors).index_select(0, to_device(np.argsort(order), device))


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
