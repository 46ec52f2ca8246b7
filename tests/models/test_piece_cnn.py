import pytest
import torch
import torch.nn.functional as F

from lightning_text.data import TextDataModule
from lightning_text.models import PieceCNN
from lightning_text.pretrained.hub_encoder import fetch_encoder
from tests.models.test_bert import PIECES, pieces, write_encoder
from tests.support import built, trainer, write_tiny

DEEP = {"layers": 3, "positions": 4, "pooling": "attention"}


def small(name, folder):
    return {"encoder": write_encoder(folder / "tiny-bert"), "dropout": 0.1}


@pytest.mark.parametrize("kind", ["classification", "nli"])
def test_it_pools_one_convolution_beside_the_mean_piece(kind, tmp_path):
    model, _, batch = built("piece_cnn", kind, tmp_path)
    core = model.convolution.core

    def vector(text):
        x = model.table.weight[[PIECES.index(piece) for piece in ["[CLS]", *pieces(text), "[SEP]"]]]
        h = F.conv1d(x.T, core.weight, core.bias, padding=1).relu()
        return torch.cat([h.amax(1), h.mean(1), x.mean(0)])

    for row, texts in enumerate(zip(*(side.strings() for side in batch.texts))):
        torch.testing.assert_close(model(batch)[row], model.head(*map(vector, texts)))


@pytest.mark.parametrize("frozen", [True, False])
def test_it_keeps_only_the_encoders_table_at_unit_variance(frozen, tmp_path):
    options = small("", tmp_path)
    model = PieceCNN(**options, freeze_embeddings=frozen, filters=4)
    trainer(max_epochs=1).fit(model, TextDataModule(**write_tiny("classification", tmp_path)))
    table = fetch_encoder(options["encoder"]).get_input_embeddings().weight
    moved = ~torch.isclose(model.table.weight, (table - table.mean(0)) / table.std()).all(1)
    assert {PIECES[row] for row in moved.nonzero()[:, 0]} == (
        set() if frozen else set(PIECES) - {"[PAD]", "[UNK]", "[MASK]", "[", "]"}
    )
    assert {name.partition(".")[0] for name in model.state_dict()} == {"table", "convolution", "head"}


def test_deeper_layers_add_to_the_first_and_attention_weighs_both_averages(tmp_path):
    model, _, batch = built("piece_cnn", "classification", tmp_path, **DEEP)
    torch.nn.init.normal_(model.places)

    def convolved(x, layer):
        return F.conv1d(x.T, layer.core.weight, layer.core.bias, padding=1).T

    for row, text in enumerate(batch.text.strings()):
        x = model.table.weight[[PIECES.index(piece) for piece in ["[CLS]", *pieces(text), "[SEP]"]]]
        h = (convolved(x, model.convolution) + model.places[[min(place, 3) for place in range(len(x))]]).relu()
        for layer in model.deeper:
            h = h + convolved(h, layer).relu()
        weights = (h @ model.attention.weight[0]).softmax(0)
        torch.testing.assert_close(model(batch)[row], model.head(torch.cat([h.amax(0), weights @ h, weights @ x])))
    assert len(model.deeper) == 2 and batch.text.layout.longest > 4
