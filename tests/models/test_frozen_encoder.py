import numpy as np
import pytest
import torch

from lightning_text.data import TextDataModule
from lightning_text.models import FrozenEncoder
from tests.models.test_bert import plain, write_encoder
from tests.support import built, trainer, write_tiny


def small(name, folder):
    # Larger random weights set the texts' vectors further apart.
    return {"encoder": write_encoder(folder / "tiny-bert", initializer_range=0.4), "lr": 0.1}


@pytest.mark.parametrize("kind", ["classification", "nli"])
def test_it_is_a_linear_layer_on_unit_mean_vectors(kind, tmp_path):
    model, _, batch = built("frozen_encoder", kind, tmp_path)

    def vector(text):
        mean = plain(model, text)[0].mean(0)
        return mean / mean.norm()

    for row, texts in enumerate(zip(*(side.strings() for side in batch.texts))):
        a, b = vector(texts[0]), vector(texts[-1])
        features = a if kind == "classification" else torch.cat([a, b, a * b, (a - b).abs(), (a @ b)[None]])
        torch.testing.assert_close(model.train()(batch)[row], model.head.output(32**0.5 * features))


@pytest.mark.parametrize("kind", ["classification", "qa"])
def test_training_embeds_each_text_once_and_scores_as_prediction_does(kind, tmp_path, monkeypatch):
    embedded, read = [], FrozenEncoder._read
    monkeypatch.setattr(FrozenEncoder, "_read", lambda self, text: embedded.extend(text.strings()) or read(self, text))
    model, data = FrozenEncoder(**small("", tmp_path)), TextDataModule(**write_tiny(kind, tmp_path))
    trainer(max_epochs=3, num_sanity_val_steps=0).fit(model, data)
    assert len(embedded) == len(set(embedded)) >= 12
    assert model.memory is None
    with torch.no_grad():
        fresh = model.eval().scores(data.split("val").batch(model.evaluation.rows))
    np.testing.assert_allclose(fresh, model.evaluation.scores, atol=1e-5)
