"""Lightning's TensorBoard and MLflow loggers, read back with those libraries."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytorch_lightning import Callback

from lightning_text.errors import TrainingStopped
from tests.experiments.sweeping import write_sweep
from tests.support import fit, write_tiny

mlflow = pytest.importorskip("mlflow")
events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
BOTH = json.dumps([{"class_path": "TensorBoardLogger", "init_args": {"save_dir": "logs"}}, "MLFlowLogger"])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # MLflow keeps its connection to a relative address for the whole process.
    monkeypatch.setattr("lightning_text.training.loggers.MLFLOW_STORE", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    yield
    mlflow.set_tracking_uri(None)


def curves(folder):
    found = events.EventAccumulator(str(folder)).Reload()
    return {name: [point.value for point in found.Scalars(name)] for name in found.Tags()["scalars"]}


def mlflow_runs():
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")
    runs = client.search_runs([client.get_experiment_by_name("lightning_logs").experiment_id])
    return {run.info.run_name: SimpleNamespace(status=run.info.status, **run.data.to_dictionary()) for run in runs}


def test_a_run_is_logged_under_its_folder_and_a_stopped_one_is_no_failure(tmp_path):
    argv = ["--config", "configs/fasttext.yaml", "--data.dataset", write_tiny("classification", tmp_path)["dataset"]]
    argv += ["--trainer.max_epochs", "2", "--model.lr", "0.03", "--wandb", "false", "--trainer.logger", BOTH]
    result = fit([*argv, "--run_dir", "runs/one"])

    class Stop(Callback):
        def on_train_epoch_end(self, *args):
            raise TrainingStopped("Pruned.")

    with pytest.raises(TrainingStopped):
        fit([*argv, "--run_dir", "runs/two"], [Stop()])
    drawn = curves("logs/lightning_logs/runs/one")
    assert len(drawn["val_accuracy"]) >= 2
    assert drawn["test_log_loss"] == [pytest.approx(result["test"]["log_loss"])]
    assert drawn["hp_metric"][-1] == pytest.approx(result["val"]["accuracy"])
    one, two = (mlflow_runs()[name] for name in ("runs/one", "runs/two"))
    assert (one.status, two.status) == ("FINISHED", "KILLED")
    assert one.params["model/init_args/lr"] == "0.03" and one.tags["run_dir"] == str(tmp_path / "runs/one")
    assert one.metrics["val_log_loss"] == pytest.approx(result["val"]["log_loss"])


@pytest.mark.slow
def test_trials_that_start_together_are_logged_apart(tmp_path, lt_run):
    argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.6, 0.9]}})
    code, _, err = lt_run(*argv, "--workers", 2, "--trainer.logger", BOTH)
    assert code == 0, err
    runs = mlflow_runs()
    assert sorted(run.params["model/init_args/skill"] for run in runs.values()) == ["0.6", "0.9"]
    for name, run in runs.items():
        assert curves(Path("logs/lightning_logs", name))["hp_metric"][-1] == pytest.approx(run.metrics["val_accuracy"])


@pytest.mark.slow
def test_a_sweep_takes_a_loggers_options_one_by_one(tmp_path, lt_run):
    argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.6]}})
    code, _, err = lt_run(*argv, "--trainer.logger", "TensorBoardLogger", "--trainer.logger.save_dir", "drawn")
    assert code == 0, err
    assert list(Path("drawn/lightning_logs/out").rglob("events.*"))
