"""Training and evaluation steps. Metrics are computed once per split, over every row exactly once."""

import math
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.ops.batch import Batch
from lightning_text.tasks.base import LOWER_IS_BETTER, Evaluation, Task
from lightning_text.tasks.ranking import Ranking


class Steps(pl.LightningModule):
    options: Any
    schema: Schema
    task: Task
    seed: int

    def __init__(self) -> None:
        super().__init__()
        self.evaluation: Evaluation | None = None  # The split that was scored last
        self.mixed_precision_evaluation = False
        self.plateau: tuple[float, int] = (-math.inf, 0)  # The best validation score, and times it was not beaten
        self._scored: list[Evaluation] = []
        self._losses: list[Tensor] = []
        self._epoch_losses: list[float] = []

    def loss(self, batch: Batch) -> Tensor:
        """Override to add a paper's further loss terms."""
        return self.task.loss(self(batch), batch)

    def scores(self, batch: Batch) -> Tensor:
        """Probabilities [B, K], or ranking scores [B]."""
        return self.task.scores(self(batch))

    @property
    def train_loss(self) -> float | None:
        """The mean loss of this epoch so far, on this rank."""
        self._settle_losses()
        return float(np.mean(self._epoch_losses)) if self._epoch_losses else None

    def on_train_epoch_start(self) -> None:
        self._losses, self._epoch_losses = [], []
        # Each epoch has its own random stream, so a resumed run needs no saved random state.
        stream = np.random.SeedSequence([self.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(stream.generate_state(1)[0]))

    def training_step(self, batch: Batch, batch_idx: int) -> Any:
        if batch.contests is not None and self.options.hardest_negative:
            batch = self._hardest(batch)
        loss = self.loss(batch)
        self._losses.append(loss.detach())
        # Reading a loss waits for the GPU, and logging costs more than a small step: do both rarely.
        if (self.global_step + 1) % (getattr(self.trainer, "log_every_n_steps", 0) or 50) == 0:
            self.log("train_loss", self._settle_losses(), batch_size=len(batch))
        return loss

    def on_train_epoch_end(self) -> None:
        self._settle_losses()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._score(batch)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._score(batch)

    def on_validation_epoch_end(self) -> None:
        training = self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
        metrics = self._evaluate("val", tune=training)
        if training:
            name = self.task.metric_names[0]
            score, (best, misses) = -metrics[name] if name in LOWER_IS_BETTER else metrics[name], self.plateau
            self.plateau = (score, misses) if score > best else (best, misses + 1)

    def on_test_epoch_end(self) -> None:
        self._evaluate("test", tune=False)

    def _hardest(self, batch: Batch) -> Batch:
        assert isinstance(self.task, Ranking)
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        with torch.no_grad():
            scores = self.scores(batch)
        torch.clear_autocast_cache()  # Or the real pass would reuse its gradient-free copies of the weights.
        for module, mode in modes:
            module.training = mode
        return self.task.hardest(scores, batch)

    def _settle_losses(self) -> float:
        if not self._losses:
            return math.nan
        losses, self._losses = torch.stack(self._losses).tolist(), []
        self._require_finite(losses, "training loss")
        self._epoch_losses += losses
        return float(np.mean(losses))

    def _score(self, batch: Batch) -> None:
        if self.mixed_precision_evaluation:
            scores = self.scores(batch)
        else:
            with torch.autocast(self.device.type, enabled=False):
                scores = self.scores(batch)
        self._scored.append(Evaluation.of(batch, scores))

    def _evaluate(self, split: str, tune: bool) -> dict[str, float]:
        parts, self._scored = self._scored, []
        if self.trainer.world_size > 1:
            gathered: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(gathered, parts)
            parts = [part for rank in gathered for part in rank]
        self.evaluation = evaluation = Evaluation.merge(parts)
        self._require_finite(evaluation.scores, f"output on the {split} split")
        if tune:
            self.task.tune(evaluation)
        evaluation.metrics = self.task.metrics(evaluation)
        # Every rank holds the same values, so the maximum is just that value.
        logged = {f"{split}_{name}": value for name, value in evaluation.metrics.items()}
        self.log_dict(logged, sync_dist=True, reduce_fx="max")
        return evaluation.metrics

    def _require_finite(self, values: Any, what: str) -> None:
        if not np.isfinite(values).all():
            raise UserError(
                f"The {what} is NaN or infinite by step {self.global_step}. Checkpoints saved earlier are intact. "
                "Train again with a lower --model.lr, or with --trainer.gradient_clip_val 5."
            )
