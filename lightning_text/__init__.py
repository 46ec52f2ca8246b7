"""Train and compare classic text models on PyTorch Lightning."""

import importlib
from typing import Any

from lightning_text.errors import require_installed

__version__ = "0.1.0"

_HOMES = {
    "fit": "training.api",
    "auto": "experiments.auto.api",
    "compare": "experiments.comparison.api",
    "Run": "store.run",
    "RunConfig": "config.run_config",
    "list_runs": "experiments.listing",
    "load": "inference.loading",
    "Predictor": "inference.predictor",
    "review": "inference.review",
    "suggest": "inference.suggesting",
    "calibrate": "inference.calibrate",
    "export": "inference.export",
    "index": "inference.indexing",
    "search": "runtime.index",
    "TextClassifier": "inference.estimators",
    "TextRegressor": "inference.estimators",
    "UserError": "errors",
}


def __getattr__(name: str) -> Any:
    """The names above, the DataModules and the models, imported on first use so that `lt-run --help` stays quick."""
    if name in _HOMES:
        home = _HOMES[name]
    elif name[:1].isupper():
        home = "data" if name.endswith("DataModule") else "models"
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in ("load", "index", "search", "UserError"):
        require_installed("torch", f"{__name__}.{name}")
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)
