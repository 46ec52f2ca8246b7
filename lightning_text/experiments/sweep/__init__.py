"""Hyperparameter search with Optuna: `lt-run sweep`, and `run_sweep` for Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.experiments.executors import Executor
from lightning_text.experiments.sweep.spec import Spec, load_spec, spec_for, sweep_file_for

__all__ = ["Spec", "load_spec", "run_sweep", "spec_for", "sweep_file_for"]


def run_sweep(
    spec: Spec,
    run_dir: str | Path | None,
    overrides: Sequence[str] | RunConfig,
    executor: Executor,
    retrain: bool = False,
    storage: str | None = None,
) -> dict[str, Any]:
    """Run or continue a sweep, and return its best config, which `fit --config` takes as YAML or JSON.

    `overrides` are `fit` arguments, or a `RunConfig`'s layers, for every trial.
    `retrain` also trains that config on fresh seeds and scores test.
    """
    from lightning_text.experiments.sweep.plan import Plan
    from lightning_text.experiments.sweep.search import search

    return search(Plan(spec, overrides, retrain), run_dir, executor, storage)["config"]
