"""Training: `fit(RunConfig) -> Run`, with its checkpoints, run folder and W&B."""

import importlib
from typing import Any

_HOMES = {"RunConfig": "config", "Run": "run"}


def __getattr__(name: str) -> Any:
    # Lazy, so that leaderboards can read run folders without importing torch.
    if name == "fit":
        return importlib.import_module(f"{__name__}.fit")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
