import numpy as np
import pytest
import torch

from lightning_text.data import TextDataModule
from lightning_text.models.rcnn import RCNN
from tests.support import built, word_vectors, write_tiny


def contexts(cell, words, boundary, weights):
    """The context before each word, which has not seen that word."""
    found, memory = [boundary], torch.zeros_like(boundary)[None]
    for word in words[:-1]:
        if cell == "rnn":
            found.append(torch.tanh(weights[1] @ found[-1] + weights[0] @ word))
        elif cell == "gru":
            found.append(torch.gru_cell(word[None], found[-1][None], *weights)[0])
        else:
            state, memory = torch.lstm_cell(word[None], (found[-1][None], memory), *weights)
            found.append(state[0])
    return torch.stack(found)


def features(model, tokens):
    words, cell = word_vectors(model.embedder, model.schema, tokens), model.options.cell
    forward, backward = model.contexts.core.all_weights
    left = contexts(cell, words, model.boundaries[0], forward)
    right = contexts(cell, words.flip(0), model.boundaries[1], backward).flip(0)
    if model.options.hidden_size is None:
        return torch.cat([left, right, words], 1)
    w_left, w_right = model.from_contexts.weight.chunk(2, 1)
    weight = torch.cat([w_left, model.from_word.weight, w_right], 1)
    return torch.tanh(torch.cat([left, words, right], 1) @ weight.T + model.from_word.bias)


@pytest.mark.parametrize("options", [{}, {"cell": "lstm"}, {"cell": "gru"}, {"hidden_size": None}])
def test_equals_the_equations(tmp_path, options):
    model, _, batch = built("rcnn", "classification", tmp_path, **options)
    for logits, tokens in zip(model(batch), batch.text.tokens()):
        torch.testing.assert_close(logits, model.head.output(features(model, tokens).amax(0)))


def test_has_the_papers_size(tmp_path):
    model = RCNN()
    model.build(TextDataModule(**write_tiny("classification", tmp_path) | {"vectors": None}))
    assert sum(w.numel() for name, w in model.named_parameters() if "embedder" not in name) == 25_200 + 101 * 3


def test_words_are_weighed_by_the_features_they_win(tmp_path):
    model, _, batch = built("rcnn", "classification", tmp_path)
    (view,) = model.views(batch.select(np.array([1])))
    winners = features(model, view.tokens).argmax(0).tolist()
    assert view.weights.tolist() == [winners.count(place) / 16 for place in range(len(view.tokens))]
