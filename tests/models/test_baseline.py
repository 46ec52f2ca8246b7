"""How a model that is not trained by gradient goes through the Trainer."""

import csv
import inspect
import json
import subprocess
import sys

import pytest
import torch

from lightning_text.data import TextDataModule
from lightning_text.models import TFIDF, Majority
from tests.support import trainer, write_tiny


def arguments(folder):
    dataset = write_tiny("multilabel", folder)["dataset"]
    return ["fit", "--config", "configs/tfidf.yaml", "--data.dataset", dataset, "--wandb=false"]


def record(run):
    with (run / "metrics.csv").open() as file:
        return json.loads((run / "result.json").read_text()), list(csv.DictReader(file))


@pytest.mark.parametrize(
    "options",
    [
        {"max_epochs": 7, "min_epochs": 3, "gradient_clip_val": 5},
        {"max_epochs": 9, "check_val_every_n_epoch": 4, "accumulate_grad_batches": 8},
        {"max_epochs": 1, "max_steps": 50, "min_steps": 20, "val_check_interval": 100},
    ],
)
def test_any_schedule_stops_as_soon_as_it_may(tmp_path, caplog, options):
    model, fitter = Majority(), trainer(**options)
    fitter.fit(model, TextDataModule(**write_tiny("multilabel", tmp_path), batch_size=2))
    assert fitter.global_step == fitter.current_epoch == options.get("min_epochs", 1)
    assert model.task.threshold != 0.5
    named = [f"--trainer.{name}" for name, value in options.items() if value != 1]
    assert all(option in caplog.text for option in [*named, "--data.batch_size"])


def test_only_its_own_options_are_saved():
    assert set(TFIDF().hparams) == set(inspect.signature(TFIDF).parameters)
    assert not Majority().hparams


@pytest.mark.slow
@pytest.mark.parametrize("option", [("--model.lr", "0.1"), ("--optimizer", "SGD")])
def test_optimiser_options_are_refused(tmp_path, lt_run, option):
    code, _, err = lt_run(*arguments(tmp_path), "--run_dir", tmp_path / "run", *option)
    assert code == 2
    assert option[0].rpartition(".")[2] in err


@pytest.mark.slow
def test_a_run_is_recorded_and_can_be_finished_again(tmp_path, lt_run):
    run = tmp_path / "run"
    code, _, err = lt_run(*arguments(tmp_path), "--run_dir", run, "--test=false")
    assert code == 0 and "No effect" not in err
    assert lt_run("fit", "--ckpt_path", run, "--test=true", "--trainer.max_epochs=5")[0] == 0
    result, history = record(run)
    assert (result["baseline"], result["epochs"], len(history), result["test"]["micro_f1"]) == (True, 1, 1, 1)
    saved = torch.load(run / "best.ckpt", weights_only=True)["state_dict"]
    assert saved["task.threshold"] == result["report"]["val"]["threshold"]
    assert result["parameters"] == saved["weight"].numel() + 3


@pytest.mark.slow
def test_two_processes_give_the_same_result(tmp_path, lt_run):
    assert lt_run(*arguments(tmp_path), "--run_dir", tmp_path / "one")[0] == 0
    two = ["--run_dir", str(tmp_path / "two"), "--trainer.devices=2", "--trainer.accelerator=cpu"]
    suite = ["--trainer.max_epochs=3", "--trainer.gradient_clip_val=5"]
    command = [sys.executable, "-m", "lightning_text", *arguments(tmp_path), *two, *suite]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (alone, _), (shared, history) = record(tmp_path / "one"), record(tmp_path / "two")
    assert (shared["hardware"]["processes"], len(history)) == (2, 1)
    assert (shared["test"], shared["report"]) == (alone["test"], alone["report"])
