"""`lt-run fit`, `validate` and `test`."""

import json
from typing import Any

from pytorch_lightning.utilities import rank_zero_only

from lightning_text.layers.kernels import tune_process
from lightning_text.training import evaluate as evaluating
from lightning_text.training import fit as fitting


def fit(argv: list[str]) -> None:
    tune_process()
    result = fitting.fit(argv)
    _print({key: result[key] for key in ("run_dir", "model", "dataset", "seed", "val", "test")})


def validate(argv: list[str]) -> None:
    tune_process()
    _print(evaluating.evaluate("validate", argv))


def test(argv: list[str]) -> None:
    tune_process()
    _print(evaluating.evaluate("test", argv))


@rank_zero_only
def _print(value: dict[str, Any]) -> None:
    print(json.dumps(value))
