"""`make gpu-check`, rehearsed on the CPU: it passes when the paths agree, and fails when they do not."""

import json
import os
import subprocess
import sys
import warnings

import pytest
import torch

from benchmarks import agreement, gpu_check, synthetic
from lightning_text.data import TextDataModule
from lightning_text.models import FastText
from lightning_text.ops.kernels import use_tuned
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def check(tmp_path):
    def run(*models):
        output = tmp_path / "check.json"
        code = gpu_check.main(["--device=cpu", "--smoke", f"--output={output}", "--models", *models])
        return code, json.loads(output.read_text())

    return run


def change_logits(monkeypatch, change):
    forward = FastText.forward
    monkeypatch.setattr(FastText, "forward", lambda model, batch: change(forward(model, batch)))


def test_it_runs_from_a_checkout_with_no_downloads(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu_check", "--device=cpu", "--smoke", f"--output={tmp_path / 'o'}"]
    bare = os.environ | {"PYTHONPATH": "", "HF_HUB_OFFLINE": "1", "LT_CACHE_DIR": str(tmp_path / "cache")}
    models = ["--models", "bigru", "bert", "majority"]
    done = subprocess.run([*command, *models], cwd=ROOT, env=bare, capture_output=True, text=True)
    assert (done.returncode, "All 3 models passed on cpu" in done.stdout) == (0, True), done.stdout + done.stderr
    results = json.loads((tmp_path / "o").read_text())
    bigru, (speed,) = results["models"]["bigru"], results["speed"].values()
    assert 0 < bigru["gradients"] < 1e-4 and bigru["repeats"]  # Not 0: the two sides took different paths.
    assert speed["ratio"] == pytest.approx(speed["ours"] / speed["stock"]) == pytest.approx(results["ratio"])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda x: x if use_tuned(x) else x + torch.tensor([0.0, 0.1]), "its scores differ"),
        (lambda x: x if use_tuned(x) else 2 * x - x.detach(), "its gradients differ"),
        (lambda x: x + 1e-5 * torch.tensor([0, int.from_bytes(os.urandom(2)) / 2**16]), "different weights"),
        (lambda x: x.no_such_method(), "AttributeError"),
    ],
)
def test_a_faulty_model_fails_it_and_the_next_is_still_checked(check, monkeypatch, change, fault):
    change_logits(monkeypatch, change)
    code, results = check("fasttext", "majority")
    assert (code, results["failed"], results["models"]["majority"]["faults"]) == (1, ["fasttext"], [])
    assert fault in results["models"]["fasttext"]["faults"][0]


def test_it_counts_the_waits_that_cuda_warns_of(check, monkeypatch):
    modes, watch = ["default"], agreement._Watch
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", modes.append)
    monkeypatch.setattr(agreement, "_Watch", lambda _: watch(True))

    def wait(logits):
        if modes[-1] == "warn":
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        return logits

    change_logits(monkeypatch, wait)
    row = check("fasttext")[1]["models"]["fasttext"]
    assert (row["waits_per_step"], row["waits_at"][0].partition(":")[0]) == (1, "test_gpu_check.py")


def test_with_no_gpu_it_does_not_pass_on_the_cpu_instead(monkeypatch, capsys):
    for kind in (torch.cuda, torch.mps):
        monkeypatch.setattr(kind, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="2"):
        gpu_check.main([])
    assert "finds no cuda device" in capsys.readouterr().err


@pytest.mark.parametrize(("like", "kind"), [("imdb", "classification"), ("sick", "nli"), ("wikiqa", "qa")])
def test_synthetic_data_is_read_as_the_task_that_it_imitates(tmp_path, like, kind):
    schema = TextDataModule(synthetic.write_dataset(like, tmp_path / like, 30)).schema
    assert (schema.kind, schema.train_rows) == (kind, 30)
