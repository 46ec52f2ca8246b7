"""Losses whose logits are large enough to need a path of their own."""

import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.ops.kernels import for_product, product_dtype, use_compiled
from lightning_text.ops.ragged import at_least_float32


def output_cross_entropies(states: Tensor, output: nn.Linear, targets: Tensor) -> Tensor:
    """Those of `output(states)`. Spare rows go through the loss too, as cutting them from the logits costs a copy."""
    rows = for_product(states, product_dtype(states)) if use_compiled(states) else states
    return cross_entropies(output(rows), F.pad(targets, (0, len(rows) - len(states))))[: len(states)]


def cross_entropies(logits: Tensor, targets: Tensor) -> Tensor:
    """[N], in at least float32."""
    if not use_compiled(logits):
        return F.cross_entropy(at_least_float32(logits), targets, reduction="none")
    from lightning_text.ops.compiled.softmax import CrossEntropy

    return CrossEntropy.apply(logits.contiguous(), targets.contiguous())
