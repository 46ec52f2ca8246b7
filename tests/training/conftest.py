import json

import pytest

from tests.support import write_tiny


@pytest.fixture
def tiny_args(tmp_path):
    """Arguments that train a small HAN on twelve rows of a kind of data."""

    def args(kind="classification", config="han"):
        recipe = {
            "model": {"init_args": {"schedule": "constant", "optimizer": "adam", "lr": 0.02}},
            "data": write_tiny(kind, tmp_path) | {"batch_size": 4, "min_count": 1, "min_batches": 1},
            "trainer": {"max_epochs": 3, "val_check_interval": 1.0},
            "wandb": False,
        }
        return ["--config", f"configs/{config}.yaml", "--config", json.dumps(recipe)]

    return args


@pytest.fixture
def finished(tiny_args, lt_run, tmp_path):
    code, _, err = lt_run("fit", *tiny_args(), "--run_dir", tmp_path / "run")
    assert code == 0, err
    return tmp_path / "run"
