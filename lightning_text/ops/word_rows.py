"""Reading the word table: its trained rows, and after them frozen rows that stay on the host."""

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.ops.kernels import to_device
from lightning_text.ops.ragged import Host
from lightning_text.ops.tracing import constant, exporting

_SHORTEST = 1e-8


def word_rows(table: nn.Embedding, extra: Tensor | None, ids: Host) -> Tensor:
    """The vectors of sorted ids."""
    weight, size = table.weight, table.num_embeddings
    if exporting():
        if extra is None or not extra.numel():
            return weight[ids]
        split = (ids < size).sum()
        return torch.cat([weight[ids[:split]], extra[ids[split:] - size].float()])
    trained, frozen = np.split(ids, [np.searchsorted(ids, size)])
    vectors = table(to_device(trained, weight.device))
    if not len(frozen):
        return vectors
    assert extra is not None, "the vocabulary has extra words but their vectors were not loaded"
    return torch.cat([vectors, to_device(extra[torch.from_numpy(frozen - size)], weight.device, weight.dtype)])


def unit_rows(table: nn.Embedding, extra: Tensor | None, ids: Host) -> Tensor:
    """`word_rows` of length 1. A bundle stores the lengths, so that it rounds exactly as the run does."""
    rows = word_rows(table, extra, ids)
    if not exporting():
        return rows / rows.norm(dim=1, keepdim=True).clamp(min=_SHORTEST)
    whole = table.weight if extra is None else torch.cat([table.weight, extra.float()])
    return rows / constant(whole.norm(dim=1, keepdim=True).clamp(min=_SHORTEST))[ids]
