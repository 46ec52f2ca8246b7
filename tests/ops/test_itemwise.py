import pytest
import torch
from torch import nn

from lightning_text.errors import UserError
from lightning_text.ops.ragged import Layout, Lookup, Ragged


@pytest.fixture
def words():
    torch.manual_seed(0)
    return Lookup(torch.randn(3, 4, requires_grad=True), torch.tensor([0, 1, 0, 2, 0]), Layout([2, 3]))


@pytest.mark.parametrize(
    "layer",
    [
        nn.Sequential(nn.Linear(4, 6), nn.LayerNorm(6), nn.GLU(), nn.Softmax(-1)),
        *(kind() for kind in (nn.ReLU, nn.GELU, nn.Tanh, nn.Sigmoid, nn.SiLU, nn.LeakyReLU, nn.PReLU, nn.LogSigmoid)),
        nn.RMSNorm(4),
        lambda x: torch.cat([x, 1 - x.tanh()], dim=-1),
        lambda x: -x * x.sigmoid() + torch.ones(4) * x / 2 - 3 / (1 + x**2),
        lambda x: x @ torch.eye(4)[:, :2],
    ],
)
def test_an_itemwise_layer_gives_what_it_gives_for_the_values(words, layer):
    found = layer(words)
    assert found.layout is words.layout
    torch.testing.assert_close(found.values, layer(words.values))
    assert found.values.requires_grad


def test_a_linear_map_runs_once_per_word_and_dropout_once_per_token(words):
    wide = nn.Linear(4, 64)(words)
    assert wide.table.shape == (3, 64)
    dropped = nn.Dropout(0.5)(wide).values
    assert not torch.equal(dropped[0], dropped[2])


@pytest.mark.parametrize(
    "layer",
    [
        nn.LSTM(4, 4),
        nn.Conv1d(4, 4, 1),
        nn.BatchNorm1d(4),
        nn.TransformerEncoderLayer(4, 1, 4),
        nn.Softmax(1),
        lambda x: torch.cat([x, x]),
        lambda x: torch.mean(x, 1),
        lambda x: x.mean(dim=1),
        lambda x: x.max(1),
        lambda x: x.sum(1),
        lambda x: x.transpose(1, 2),
        lambda x: x.shape,
        lambda x: x[:, 0],
        lambda x: x + Ragged(x.values, Layout([3, 2])),
    ],
)
def test_anything_else_says_what_to_call(words, layer):
    with pytest.raises(UserError, match=r"x\.padded\(\).*x\.layout\.mask.*x\.values"):
        layer(words)


def test_a_matrix_is_not_matched_to_the_distinct_words_by_chance(words):
    with pytest.raises(UserError, match="spread"):
        words * torch.ones(3, 4)
    assert not hasattr(words, "shape") and not hasattr(words, "no_such_thing")
