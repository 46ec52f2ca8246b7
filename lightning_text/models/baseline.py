"""The base of the plain baselines, which are fitted while they are built and then run like any other model."""

import inspect
import logging
from typing import Any, cast

import torch
from pytorch_lightning.utilities import AttributeDict
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.ops.batch import Batch

log = logging.getLogger(__name__)
# The Trainer's attributes, and the values that make one step and one validation.
_TRAINER = {
    "gradient_clip_val": None,
    "accumulate_grad_batches": 1,
    "limit_train_batches": 1,
    "val_check_interval": 1.0,
    "check_val_every_n_epoch": 1,
}
_UNUSED_DATA_OPTIONS = ("batch_size", "bucket", "min_batches", "min_count", "max_vocabulary")


class Baseline(Model):
    """`gather` and `initialize` do the fitting. The Trainer then takes one empty step and validates once."""

    baseline = True
    by_gradient = False

    def __init__(self) -> None:
        super().__init__()
        # The optimiser's options are not in this signature, so they are refused, and must not be saved either.
        self.options = cast(Any, AttributeDict(self.hparams))
        own = (base for base in type(self).__mro__ if issubclass(base, Baseline))
        accepted = {name for base in own for name in inspect.signature(base.__init__).parameters}
        for name in self.options.keys() - accepted:
            del self.hparams[name]
        self.placeholder = nn.Parameter(torch.zeros(0))  # DDP refuses a module with nothing to train.

    def setup(self, stage: str) -> None:
        if stage != "fit":
            return
        name, trainer = self.name or type(self).__name__, self.trainer
        if "configure_optimizers" in vars(self):
            raise UserError(f"{name} is not trained by gradient. Leave out --optimizer and --lr_scheduler.")
        if (unused := self._unused_options()) and trainer.is_global_zero:
            log.warning("%s is fitted at once, to the whole training split. No effect: %s.", name, ", ".join(unused))
        for option, value in _TRAINER.items():
            setattr(trainer, option, value)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # This also starts a validation that was waiting for a timer. Steps that `min_epochs` adds change nothing.
        self.trainer.should_stop = True
        return self.placeholder.sum()

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD([self.placeholder], lr=0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint.setdefault(self.CHECKPOINT_HYPER_PARAMS_KEY, {})  # Lightning leaves it out when there are none.

    def _unused_options(self) -> list[str]:
        trainer, data = self.trainer, getattr(self.trainer, "datamodule", None)
        neutral = _TRAINER | {"max_epochs": 1, "min_epochs": 1, "max_steps": -1, "min_steps": 1}
        unused = [f"--trainer.{name}" for name, value in neutral.items() if (getattr(trainer, name) or value) != value]
        if isinstance(data, TextDataModule):
            defaults = inspect.signature(TextDataModule).parameters
            unused += [
                f"--data.{name}" for name in _UNUSED_DATA_OPTIONS if data.options[name] != defaults[name].default
            ]
        return unused
