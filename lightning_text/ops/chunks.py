"""Encoding the windows of long texts in bounded memory."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from lightning_text.ops.kernels import to_device
from lightning_text.ops.ragged import Layout
from lightning_text.ops.tracing import exporting

Inputs = dict[str, Tensor]  # An encoder's arguments, each [W, L]
_PIECES_AT_ONCE = 8192  # Padding included. It is what a batch of 32 rows cut at 256 pieces holds.


def is_one_each(layout: Layout) -> bool:
    """Whether every row is known to be a single window. An exported graph must work for any rows."""
    return not exporting() and layout.total == len(layout)


def in_chunks(encode: Callable[[Inputs], Tensor], inputs: Inputs, layout: Layout, mask: np.ndarray) -> Tensor:
    """`encode(inputs)`, for a chunk of windows of similar size at a time. `layout` has each row's windows.

    Training keeps the activations of the first chunk alone, and computes the others again for the backward pass.
    """
    if exporting() or is_one_each(layout):
        return encode(inputs)
    sizes = mask.sum(1)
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
