"""Losses whose logits are large enough to need a path of their own."""

import torch.nn.functional as F
from torch import Tensor

from lightning_text.ops.kernels import use_compiled
from lightning_text.ops.ragged import at_least_float32


def cross_entropies(logits: Tensor, targets: Tensor) -> Tensor:
    """[N], in at least float32."""
    if not use_compiled(logits):
        return F.cross_entropy(at_least_float32(logits), targets, reduction="none")
    from lightning_text.ops.compiled.softmax import CrossEntropy

    return CrossEntropy.apply(logits.contiguous(), targets.contiguous())
