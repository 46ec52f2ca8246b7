import numpy as np
import pytest
import torch

from lightning_text.data import TextDataModule
from lightning_text.models import Majority
from tests.support import trainer, write_tiny


def fitted(kind, folder):
    model, data = Majority(), TextDataModule(**write_tiny(kind, folder))
    trainer(max_epochs=1).fit(model, data)
    return model, model.scores(data.split("train").batch(np.arange(12)))


def test_the_commonest_class_wins(tmp_path):
    rows = ["text,label", *(f"word{i},{label}" for i, label in enumerate("abbbbbbccb"))]
    for split in ("train", "dev"):
        (tmp_path / f"{split}.csv").write_text("\n".join(rows))
    model = Majority()
    trainer(max_epochs=1).fit(model, TextDataModule(str(tmp_path), test_fraction=0))
    assert model.evaluation.metrics["accuracy"] == pytest.approx(0.7)
    np.testing.assert_allclose(model.evaluation.scores, np.tile([1.5, 7.5, 2.5], (10, 1)) / 11.5, rtol=1e-6)


def test_several_labels_each_get_their_own_frequency(tmp_path):
    model, scores = fitted("multilabel", tmp_path)
    torch.testing.assert_close(scores, torch.full((12, 3), 0.5))
    assert model.evaluation.metrics["micro_f1"] == pytest.approx(2 / 3)  # The tuned threshold takes every label.


def test_answers_tie_and_score_chance(tmp_path):
    model, scores = fitted("qa", tmp_path)
    assert len(scores.unique()) == 1
    assert model.evaluation.metrics["map"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
