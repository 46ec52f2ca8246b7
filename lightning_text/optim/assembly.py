"""From a model's options to its optimiser and its learning rate."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from lightning_text.layers.embedding import Table
from lightning_text.optim.optimizer import Optimizer


def build_optimizer(
    model: nn.Module, options: Any, table_lr: float, sparse: bool, own_rates: Mapping[nn.Module, float] | None = None
) -> Optimizer:
    """Groups for matrices, vectors and embedding tables. With `sparse`, the tables give sparse gradients."""
    tables = [module for module in model.modules() if isinstance(module, Table) and module.weight.requires_grad]
    for table in tables:
        table.sparse = sparse
    apart = {id(weight) for module in (*tables, *(own_rates or {})) for weight in module.parameters()}
    dense = [weight for weight in model.parameters() if weight.requires_grad and id(weight) not in apart]
    groups: list[dict[str, Any]] = [
        *_dense_groups(dense, options.weight_decay),
        {"params": [table.weight for table in tables], "rows": True, "base_lr": table_lr},
    ]
    for module, rate in (own_rates or {}).items():
        groups += [group | {"base_lr": rate} for group in _dense_groups([*module.parameters()], options.weight_decay)]
    settings = {name: options[name] for name in ("lr", "momentum", "rho", "eps")}
    groups = [{"base_lr": options.lr} | group for group in groups if group["params"]]
    groups = [group | {"lr": group["base_lr"], "scaled_lr": group["base_lr"]} for group in groups]
    return Optimizer(groups, options.optimizer, betas=tuple(options.betas), **settings)


def _dense_groups(weights: list[nn.Parameter], decay: float) -> list[dict[str, Any]]:
    return [
        {"params": [weight for weight in weights if weight.dim() > 1], "weight_decay": decay},
        {"params": [weight for weight in weights if weight.dim() <= 1]},
    ]


def scale_rates(optimizer: torch.optim.Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        if "base_lr" in group:  # An optimiser of the user's own keeps its own schedule.
            if group["lr"] != group.get("scaled_lr", group["lr"]):  # A callback has set a rate, which is the new base.
                group["base_lr"] = group["lr"]
            group["lr"] = group["scaled_lr"] = group["base_lr"] * factor
