import pytest
import torch

from lightning_text.errors import UserError
from tests.support import built, word_vectors


def run(cell, inputs, w_input, w_hidden, b_input, b_hidden):
    h = c = torch.zeros(w_hidden.shape[1], dtype=inputs.dtype)
    states = []
    for x in inputs:
        new, old = w_input @ x + b_input, w_hidden @ h + b_hidden
        if cell == "rnn":
            h = torch.tanh(new + old)
        elif cell == "lstm":
            i, f, g, o = (new + old).chunk(4)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        else:
            r, z, _ = (new + old).sigmoid().chunk(3)
            h = (1 - z) * torch.tanh(new.chunk(3)[2] + r * old.chunk(3)[2]) + z * h
        states.append(h)
    return torch.stack(states)


@pytest.mark.parametrize("name", ["rnn", "lstm", "gru", "birnn", "bilstm", "bigru"])
@pytest.mark.parametrize(("pooling", "layers"), [("last", 1), ("last", 2), ("mean", 1), ("max", 2)])
def test_equals_the_equations(tmp_path, name, pooling, layers):
    model, _, batch = built(name, "classification", tmp_path, pooling=pooling, layers=layers)
    cell = name.removeprefix("bi")
    for logits, tokens in zip(model(batch), batch.text.tokens()):
        states, weights = word_vectors(model.embedder, model.schema, tokens), iter(model.encoder.core.all_weights)
        for _ in range(layers):
            forward = run(cell, states, *next(weights))
            backward = run(cell, states.flip(0), *next(weights)).flip(0) if name != cell else forward[:, :0]
            states = torch.cat([forward, backward], 1)
        pooled = {"last": torch.cat([forward[-1], backward[0]]), "mean": states.mean(0), "max": states.amax(0)}
        torch.testing.assert_close(logits, model.head.output(pooled[pooling]))


def test_layer_dropout_acts_between_layers_only(tmp_path):
    model, _, batch = built("gru", "classification", tmp_path, layers=2, layer_dropout=0.5, dropout=0.0)
    assert not torch.equal(model(batch), model.train()(batch))
    with pytest.raises(UserError, match=r"--model\.layer_dropout"):
        built("gru", "classification", tmp_path, layer_dropout=0.5)
