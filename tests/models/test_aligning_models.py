"""ESIM, DRCN and MwAN under the settings that they share."""

import pytest
import torch

from lightning_text.ops.kernels import plain_kernels
from tests.models.test_elmo import write_release
from tests.support import WIDTH, built

pytestmark = pytest.mark.parametrize("name", ["esim", "drcn", "mwan"])


def test_elmo_joins_the_word_vectors_and_its_mix_is_trained(tmp_path, name):
    model, _, batch = built(name, "nli", tmp_path, elmo=write_release(tmp_path / "release"))
    assert model.embedder.width > WIDTH
    model.train().loss(batch).backward()
    assert model.embedder.layer_scores.grad.any()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


def test_plain_kernels_and_bf16_give_the_same_logits(tmp_path, name):
    model, _, batch = built(name, "nli", tmp_path)
    expected = model(batch)
    with plain_kernels():
        torch.testing.assert_close(model(batch), expected)
    with torch.autocast("cpu"):
        torch.testing.assert_close(model.float()(batch).double(), expected, atol=0.05, rtol=0.05)
        loss = model.train().loss(batch)
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)
