"""From a model's options to its optimiser, learning-rate schedule and gradient clipping."""

import math
from typing import Any

import torch

from lightning_text.errors import UserError
from lightning_text.layers.embedding import Table
from lightning_text.models.steps import Steps
from lightning_text.optim.optimizer import Optimizer, clip_gradients
from lightning_text.optim.schedule import lr_factor


class Optimizing(Steps):
    _total_steps = math.inf

    def after_update(self) -> None:
        """Enforce constraints on the weights after an optimiser step."""

    def configure_optimizers(self) -> Any:
        options = self.options
        tables = [module for module in self.modules() if isinstance(module, Table) and module.weight.requires_grad]
        for table in tables:
            # NCCL is not known to take sparse gradients; the optimiser treats dense ones the same way.
            table.sparse = self.device.type == "cpu" and self.trainer.world_size == 1
        rows = {id(table.weight) for table in tables}
        dense = [weight for weight in self.parameters() if weight.requires_grad and id(weight) not in rows]
        table_lr = options.lr if options.embedding_lr is None else options.embedding_lr
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in dense if weight.dim() > 1], "weight_decay": options.weight_decay},
            {"params": [weight for weight in dense if weight.dim() <= 1]},
            {"params": [table.weight for table in tables], "rows": True, "base_lr": table_lr},
        ]
        if options.schedule in ("linear", "cosine") or 0 < options.warmup < 1:
            self._total_steps = self.trainer.estimated_stepping_batches
            if not 0 <= self._total_steps < math.inf:
                raise UserError("This --model.schedule or --model.warmup needs an end: set --trainer.max_epochs.")
        settings = {name: options[name] for name in ("lr", "momentum", "rho", "eps")}
        groups = [{"base_lr": options.lr} | group for group in groups if group["params"]]
        return Optimizer(groups, options.optimizer, betas=tuple(options.betas), **settings)

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        options = self.options
        factor = lr_factor(
            options.schedule,
            step=self.global_step,
            steps=self._total_steps,
            warmup=options.warmup,
            epoch=epoch,
            decayed=options.plateau_decay ** self.plateau[1],
        )
        for group in optimizer.param_groups:
            if "base_lr" in group:  # An optimiser of the user's own keeps its own schedule.
                group["lr"] = group["base_lr"] * factor
        optimizer.step(closure=optimizer_closure)
        with torch.no_grad():
            self.after_update()

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning's own clipping raises on sparse gradients.
        if gradient_clip_val:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            clip_gradients(weights, gradient_clip_val, "value" if gradient_clip_algorithm == "value" else "norm")
