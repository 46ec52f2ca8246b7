"""An optimiser's step in one pass, in place, on the rows that have a gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.ops.compiled.launch import indices, kernel, launch
from lightning_text.ops.compiled.vectors import lanes, load, prefetch, sqrt, store

_ADAM, _ADADELTA, _ADAGRAD = range(3)
RULES = {"adam": _ADAM, "adamw": _ADAM, "adadelta": _ADADELTA, "adagrad": _ADAGRAD}
_AHEAD = 12  # Rows. A narrow table's are far apart in memory.
_CHUNK = 4096  # The values in one task


@kernel
def _update(
    first: int,
    step: int,
    tasks: int,
    rule: int,
    weights: Any,
    gradient: Any,
    one: Any,
    two: Any,
    rows: Any,
    width: int,
    skip_zeros: bool,
    settings: tuple[float, ...],
) -> None:
    rate, penalty, shrink, beta1, beta2, eps, correction = settings
    together = max(_CHUNK // width, 1)
    for task in range(first, tasks, step):
        for row in range(task * together, min((task + 1) * together, len(rows))):
            later = rows[min(row + _AHEAD, len(rows) - 1)] * width
            prefetch(weights, later)
            prefetch(one, later)
            start, size, zeros = row * width, min(width, len(gradient) - row * width), 0
            while skip_zeros and zeros < size and gradient[start + zeros] == 0:
                zeros += 1
            for j in range(0, size if zeros < size else 0, lanes(weights)):
                at, n = rows[row] * width + j, size - j
                weight, a = load(weights, at, n), load(one, at, n)
                g = load(gradient, start + j, n) + penalty * weight
                if rule == _ADAGRAD:
                    a += g * g
                    change = g / (sqrt(a) + eps)
                else:
                    b = load(two, at, n)
                    if rule == _ADAM:
                        a, b = a + (1 - beta1) * (g - a), beta2 * b + (1 - beta2) * g * g
                        change = a / (sqrt(b) * correction + eps)
                    else:
                        a = beta1 * a + (1 - beta1) * g * g
                        change = sqrt((b + eps) / (a + eps)) * g
                        b = beta1 * b + (1 - beta1) * change * change
                    store(two, at, n, b)
                store(one, at, n, a)
                store(weights, at, n, weight * shrink - rate * change)


def update(
    group: dict[str, Any], weight: Tensor, gradient: Tensor, state: list[Tensor], step: float, rows: Any
) -> None:
    """`gradient` has the given rows of `weight`, of which those that are all zero are left alone. None: a dense one."""
    kind, rate, decay, correction = group["kind"], group["lr"], group["weight_decay"], 1.0
    penalty, shrink = (0, 1 - rate * decay) if kind == "adamw" else (decay, 1)
    beta1, beta2 = (group["rho"], 0) if kind == "adadelta" else group["betas"]
    if RULES[kind] == _ADAM:
        rate, correction = rate / (1 - beta1**step), (1 - beta2**step) ** -0.5
    width = _CHUNK if rows is None else weight[0].numel()
    index = indices(np.arange(-(-weight.numel() // width)) if rows is None else rows)
    settings = tuple(map(float, (rate, penalty, shrink, beta1, beta2, group["eps"], correction)))
    arrays = weight, gradient.contiguous(), state[0], state[-1], index
    tasks = -(-len(index) // max(_CHUNK // width, 1))
    launch(_update, tasks, 2 * gradient.numel(), RULES[kind], *arrays, width, rows is not None, settings)
    torch.autograd.graph.increment_version(weight)
