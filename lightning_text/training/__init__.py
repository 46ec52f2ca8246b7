"""Training: `fit(RunConfig) -> Run`, with its checkpoints, run folder and W&B."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_text.config.run_config import RunConfig
    from lightning_text.store.run import Run
    from lightning_text.training.fitting import fit

__all__ = ["Run", "RunConfig", "fit"]

_HOMES = {"fit": "training.fitting", "RunConfig": "config.run_config", "Run": "store.run"}


def __getattr__(name: str) -> Any:
    # Lazy, so that a command can start without importing torch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"lightning_text.{_HOMES[name]}"), name)
