import json

import pytest
import torch

from lightning_text.training import doctor

pytestmark = pytest.mark.slow


def test_it_reports_and_trains_even_as_a_rank_of_a_slurm_job(lt_run, monkeypatch, tmp_path):
    job = {"JOB_ID": "7", "JOB_NAME": "train", "NNODES": "2", "NTASKS": "8", "PROCID": "5", "LOCALID": "1"}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("LT_DATA_DIR", str(tmp_path / "gone"))
    code, out, err = lt_run("doctor")
    assert code == 0, err
    for words in (
        f"torch {torch.__version__.partition('+')[0]}",
        "SLURM job 7 (nodes: 2, tasks: 8)",
        "W&B is offline: WANDB_MODE is offline",
        "GB free",
        "gone, which is not a folder",
        "trained 5 steps in its default precision, ",
    ):
        assert words in out


def test_a_device_that_cannot_train_fails_the_command(lt_run, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    code, out, err = lt_run("doctor", "--json")
    found = json.loads(out)
    assert (code, "Training failed on cpu" in err, "cannot be written" in found["cache"]) == (2, True, True)
    assert found["devices"]["cpu"]["error"].startswith("Cannot write to the cache")


def test_each_gpu_is_tried_by_itself(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)

    def unopened(index):
        raise RuntimeError("The driver is too old")

    monkeypatch.setattr(torch.cuda, "get_device_properties", unopened)
    gpus = {device.name: device.options["devices"] for device in doctor.devices() if "devices" in device.options}
    assert gpus == {"cuda:0": [0], "cuda:1": [1]}


@pytest.mark.parametrize(
    ("stderr", "reason"),
    [
        (
            "Traceback\n  f(error: 1)\nRuntimeError: CUDA error: no kernel\nCompile with X\n",
            "RuntimeError: CUDA error: no kernel",
        ),
        ("Training in here\n", "The process ended with status -11."),
    ],
)
def test_a_crash_is_put_in_one_line(stderr, reason):
    assert doctor._reason(-11, stderr) == reason
