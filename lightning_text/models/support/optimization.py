"""A model's optimiser, and its learning rates from step to step."""

import math
from typing import TYPE_CHECKING, Any

import torch

from lightning_text.errors import UserError
from lightning_text.optim.assembly import build_optimizer, scale_rates
from lightning_text.optim.optimizer import Optimizer
from lightning_text.optim.schedule import lr_factor

if TYPE_CHECKING:
    from lightning_text.models.base import Model


class Optimization:
    def __init__(self) -> None:
        self.total_steps = math.inf
        self.plateau: tuple[float, int] = (-math.inf, 0)  # The best validation score, and times it was not beaten

    def build_optimizer(self, model: "Model") -> Optimizer:
        options, trainer = model.options, model.trainer
        if options.schedule in ("linear", "cosine") or 0 < options.warmup < 1:
            self.total_steps = trainer.estimated_stepping_batches
            if not 0 <= self.total_steps < math.inf:
                raise UserError("This --model.schedule or --model.warmup needs an end: set --trainer.max_epochs.")
        # NCCL is not known to take sparse gradients; the optimiser treats dense ones the same way.
        sparse = model.device.type == "cpu" and trainer.world_size == 1
        stated = options.lr if options.embedding_lr is None else options.embedding_lr
        table_lr = model.auto_table_lr() if stated == "auto" else stated
        return build_optimizer(model, options, table_lr, sparse, model.own_rates())

    def start_epoch(self, model: "Model") -> None:
        for optimizer in model.trainer.optimizers:
            self._set_rates(model, optimizer, model.global_step, model.current_epoch)

    def step(self, model: "Model", optimizer: Any, closure: Any, epoch: int) -> None:
        self._set_rates(model, optimizer, model.global_step, epoch)
        optimizer.step(closure=closure)
        with torch.no_grad():
            model.after_update()
        # LearningRateMonitor reads a step's rate before the step.
        self._set_rates(model, optimizer, model.global_step + 1, epoch + model.trainer.is_last_batch)

    def record_validation(self, model: "Model", metrics: dict[str, float]) -> None:
        """The plateau schedule follows the task's first metric."""
        name = model.task.metric_names[0]
        score = -metrics[name] if model.task.lower_is_better(name) else metrics[name]
        best, misses = self.plateau
        self.plateau = (score, misses) if score > best else (best, misses + 1)

    def _set_rates(self, model: "Model", optimizer: Any, step: int, epoch: int) -> None:
        if model.trainer.lr_scheduler_configs:  # Such as the one that Lightning's lr_find puts in
            return
        options = model.options
        decayed = options.plateau_decay ** self.plateau[1]
        factor = lr_factor(
            options.schedule, step=step, steps=self.total_steps, warmup=options.warmup, epoch=epoch, decayed=decayed
        )
        scale_rates(optimizer, factor)
