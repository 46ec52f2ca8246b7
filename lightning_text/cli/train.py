"""`lt-run fit`, `validate` and `test`."""

import atexit
import json
from typing import Any

from pytorch_lightning.utilities import rank_zero_only

from lightning_text import training
from lightning_text.config.run_config import RunConfig
from lightning_text.ops.kernels import tune_process
from lightning_text.training import evaluate as evaluating
from lightning_text.training.preemption import Preempted
from lightning_text.training.trainer import close_gloo


def fit(argv: list[str]) -> None:
    tune_process()
    try:
        result = training.fit(RunConfig.typed(argv)).summary()
    except Preempted as stop:
        if stop.together:
            atexit.register(close_gloo)
        raise
    if result.get("fast_dev_run"):
        result["run_dir"] = None
    _finish({key: result[key] for key in ("run_dir", "model", "dataset", "seed", "val", "test")})


def validate(argv: list[str]) -> None:
    tune_process()
    _finish(evaluating.evaluate("validate", argv))


def test(argv: list[str]) -> None:
    tune_process()
    _finish(evaluating.evaluate("test", argv))


def _finish(result: dict[str, Any]) -> None:
    _print(result)
    atexit.register(close_gloo)


@rank_zero_only
def _print(value: dict[str, Any]) -> None:
    print(json.dumps(value))
