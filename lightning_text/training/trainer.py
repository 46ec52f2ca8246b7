"""The Trainer of `fit`, `validate` and `test`, and how a distributed one is shut down."""

import gc
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.trainer.connectors.checkpoint_connector import _CheckpointConnector
from pytorch_lightning.trainer.connectors.signal_connector import _SignalConnector
from torch import distributed

from lightning_text.training.loops import FitLoop


class RunTrainer(pl.Trainer):
    """It resumes exactly, loads only the checkpoint that it is given, and leaves signals to `Preemption`."""

    fit_loop: FitLoop

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fit_loop = FitLoop(self)
        self._checkpoint_connector = _NamedCheckpointOnly(self)
        self._signal_connector = _NoHandlers(self)


class _NamedCheckpointOnly(_CheckpointConnector):
    """Lightning would load any hpc_ckpt_*.ckpt or on_exception.ckpt that another run has left behind."""

    def _select_ckpt_path(self, state_fn: Any, ckpt_path: Any, model_provided: bool, model_connected: bool) -> Any:
        return ckpt_path


class _NoHandlers(_SignalConnector):
    """Lightning's handlers save and talk to other ranks from the middle of a step."""

    def register_signal_handlers(self) -> None:
        self._original_handlers = self._get_current_signal_handlers()  # It ignores Ctrl-C while it shuts down.


def close_gloo() -> None:
    """Stop gloo's threads, which can abort a finished process as Python exits. Lightning closes only NCCL.

    Call it only after success: it waits for the threads, and a failure can leave one waiting for another rank.
    """
    if distributed.is_available() and distributed.is_initialized() and distributed.get_backend() == "gloo":
        gc.collect()  # A finished trainer's cycles keep the group, and so its threads, alive.
        distributed.destroy_process_group()
