"""These read back what the real W&B client wrote offline. No test reaches the W&B cloud."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import pytorch_lightning as pl

from lightning_text.training.tracking import close_run, open_run
from lightning_text.training.tracking_report import log_confusion
from tests.support import fit, tiny_rows
from tests.training import wandb_server

server = wandb_server.server

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")


def leet(command, folder):
    program = Path(sys.executable).with_name("wandb")
    return json.loads(subprocess.run([program, "leet", command, folder], capture_output=True, check=True).stdout)


def logged(run):
    (folder,) = (run / "wandb").glob("offline-run-*")
    return folder


def table(run, name):
    (path,) = logged(run).glob(f"files/media/table/{name}*.json")
    return json.loads(path.read_text())


def test_a_run_is_mirrored_without_the_users_text(tiny_args, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_GROUP", "my-sweep")
    run = tmp_path / "run"
    result = fit([*tiny_args(), "--wandb=true", "--model.lr=0", "--model.embedding_lr=0", f"--run_dir={run}"])
    summary = leet("summary", logged(run))
    assert (summary["exit_code"], summary["config"]["model"]["init_args"]["hidden_size"]) == (0, 50)
    assert (summary["summary"]["test_accuracy"], summary["summary"]["best_val_accuracy"]) == pytest.approx(
        (result["test"]["accuracy"], result["val"]["accuracy"])
    )
    assert summary["history_keys"]["val_accuracy"]["count"] == 3
    assert sorted(summary["tags"]) == ["han", "tiny"]
    assert b"my-sweep" in Path(summary["file"]).read_bytes()  # leet does not print the group.
    cells = table(run, "confusion_matrix")["data"]
    assert [cell[2] for cell in cells] == [count for row in result["report"]["test"]["confusion"] for count in row]
    errors = table(run, "worst_errors")
    assert len(errors["data"]) == round(12 * (1 - result["test"]["accuracy"])) > 0
    assert errors["data"] == sorted(errors["data"], key=lambda row: -row[-1])
    everything = b"".join(path.read_bytes() for path in logged(run).rglob("*") if path.is_file())
    assert [row["text"] for row in tiny_rows("classification") if row["text"].encode() in everything] == []


def test_a_confusion_matrix_of_many_classes_is_whole(tmp_path):
    matrix, run = np.arange(150 * 150).reshape(150, 150), open_run(tmp_path)
    log_confusion(run, "test", list(map(str, range(150))), matrix.tolist())
    close_run(run)
    assert [cell[2] for cell in table(tmp_path, "confusion_matrix")["data"]] == matrix.ravel().tolist()


@pytest.mark.parametrize(("kind", "columns"), [("multilabel", ["text"]), ("qa", ["text", "pair"])])
def test_text_and_the_checkpoint_go_only_on_request(tiny_args, tmp_path, kind, columns):
    asked = ["--wandb=true", "--wandb_text=true", "--wandb_checkpoint=true", "--trainer.max_epochs=1"]
    fit([*tiny_args(kind), *asked, "--model.lr=0", "--model.embedding_lr=0", f"--run_dir={tmp_path / 'run'}"])
    errors = table(tmp_path / "run", "worst_errors")
    assert errors["columns"] == ["row", *columns, "target", "predicted", "error"]
    row, text, *_ = errors["data"][0]
    assert text == next(iter(tiny_rows(kind)[row].values()))
    assert b"best.ckpt" in next(logged(tmp_path / "run").glob("*.wandb")).read_bytes()


def test_a_failed_training_finishes_its_run_so_the_next_gets_its_own(tiny_args, tmp_path):
    class Crash(pl.Callback):
        def on_validation_end(self, *_):
            raise MemoryError

    with pytest.raises(MemoryError):
        fit([*tiny_args(), "--wandb=true", f"--run_dir={tmp_path / 'bad'}"], [Crash()])
    fit([*tiny_args(), "--wandb=true", f"--run_dir={tmp_path / 'good'}"])
    bad, good = (leet("summary", logged(tmp_path / name)) for name in ("bad", "good"))
    assert (bad["exit_code"], good["exit_code"], good["history_keys"]["val_accuracy"]["count"]) == (1, 0, 3)


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log"])
def test_a_wandb_failure_loses_nothing(tiny_args, lt_run, tmp_path, monkeypatch, broken):
    monkeypatch.setattr(broken, Mock(side_effect=RuntimeError("boom")))
    code, _, err = lt_run("fit", *tiny_args(), "--wandb=true", "--run_dir", tmp_path / "run")
    assert (code, err.count("W&B failed")) == (0, 1)
    assert (tmp_path / "run/result.json").is_file()
