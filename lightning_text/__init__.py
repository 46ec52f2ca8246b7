"""Train and compare classic text models on PyTorch Lightning."""

import importlib
import sys
from typing import Any

from lightning_text.moved import OldPaths

__version__ = "0.1.0"

sys.meta_path.append(OldPaths())


def __getattr__(name: str) -> Any:
    """`load`, the DataModules and the models, imported on first use so that `lt-run --help` stays quick."""
    if name == "load":
        home = "inference.predictor"
    elif name == "UserError":
        home = "errors"
    elif name[:1].isupper():
        home = "data" if name.endswith("DataModule") else "models"
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)
