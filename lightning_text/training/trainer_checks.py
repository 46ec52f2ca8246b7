"""Trainer options that do not fit the data, refused by name before Lightning meets them."""

from typing import Any

import pytorch_lightning as pl

from lightning_text.errors import UserError


class ValidationInterval(pl.Callback):
    def setup(self, trainer: Any, model: Any, stage: str) -> None:
        interval, limit = trainer.val_check_interval, trainer.limit_train_batches
        by_steps = isinstance(interval, int) and trainer.check_val_every_n_epoch is not None
        if not (stage == "fit" and by_steps and model.by_gradient and limit):
            return
        batches = len(trainer.datamodule.train_dataloader())
        batches = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
        if interval > batches > 0:
            raise UserError(
                f"--trainer.val_check_interval does not fit this data: it is {interval}, and an epoch has {batches} "
                "batches. Lower it, or count steps across epochs with --trainer.check_val_every_n_epoch null."
            )
