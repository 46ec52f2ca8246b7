"""CUDA's switches for TF32 and for repeatable kernels, which torch keeps even where there is no GPU."""

import os
from functools import partial

import pytest
import torch

import lightning_text
from lightning_text.errors import UserError
from lightning_text.models import HAN
from lightning_text.ops import precision
from tests.support import write_tiny

pytestmark = pytest.mark.slow


@pytest.fixture
def fit(tmp_path):
    def run(**trainer):
        data = write_tiny("classification", tmp_path) | {"min_count": 1}
        options = {"data": data, "trainer": {"max_epochs": 1, "accelerator": "cpu"} | trainer, "wandb": False}
        return lightning_text.fit("han", options=options, run_dir=tmp_path / "run")

    return run


def before_forward(monkeypatch, action):
    forward = HAN.forward
    monkeypatch.setattr(HAN, "forward", lambda model, batch: (action(model), forward(model, batch))[1])


def test_only_training_uses_tf32(fit, lt_run, monkeypatch, request):
    backends, seen = precision._REDUCIBLE["cuda"], set()
    monkeypatch.setitem(precision._REDUCIBLE, "cpu", backends)
    request.addfinalizer(partial(setattr, backends[0], "fp32_precision", backends[0].fp32_precision))
    backends[0].fp32_precision = "tf32"  # As Lightning advises. cuDNN's are on by default.
    before_forward(monkeypatch, lambda model: seen.update((model.training, b.fp32_precision) for b in backends))
    folder = fit().folder
    assert seen == {(True, "tf32"), (False, "ieee")}
    for command in (["validate"], ["test"], ["test", "--trainer.precision=32-true"], ["predict", "--text=kab"]):
        seen.clear()
        code, _, err = lt_run(*command, "--ckpt_path", folder)
        assert (code, seen) == (0, {(False, "ieee")}), err
    assert [backend.fp32_precision for backend in backends] == ["tf32"] * 3


def test_a_deterministic_run_sets_every_switch_before_its_first_product_and_puts_them_back(fit, monkeypatch):
    def switches():
        cudnn = torch.backends.cudnn
        return torch.are_deterministic_algorithms_enabled(), cudnn.deterministic, cudnn.benchmark

    seen, initialize = set(), HAN.initialize
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", "")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)

    def look(model):
        seen.add((*switches(), os.environ["CUBLAS_WORKSPACE_CONFIG"]))

    monkeypatch.setattr(HAN, "initialize", lambda model, data: (look(model), initialize(model, data)))
    before_forward(monkeypatch, look)
    fit(deterministic=True)
    assert (seen, switches()) == ({(True, True, False, ":4096:8")}, (False, False, True))


def test_an_operator_that_cannot_repeat_is_named(fit, monkeypatch):
    before_forward(monkeypatch, lambda _: torch.zeros(2).put_(torch.tensor([0]), torch.ones(1)))
    with pytest.raises(UserError, match=r"deterministic true cannot be kept.* put_ "):
        fit(deterministic=True)
