import pytest
import torch

from lightning_text.errors import UserError
from tests.support import built, word_vectors


def encode(model, tokens):
    states = model.encoder.core(word_vectors(model.embedder, model.schema, tokens or [""]))[0]
    mean = states.mean(0)
    if model.name == "bilstm_mean":
        return mean
    attention = model.attention
    hidden = torch.tanh(states @ attention.project.weight.T + attention.query.weight @ mean)
    return (hidden @ attention.context.weight[0]).softmax(0) @ states


@pytest.mark.parametrize("differentiate", [False, True])
@pytest.mark.parametrize("name", ["bilstm_mean", "inner_attention"])
def test_equals_the_equations(tmp_path, name, differentiate):
    model, _, batch = built(name, "nli", tmp_path, differentiate_inputs=differentiate)
    logits = model(batch)
    for row, (first, second) in enumerate(zip(batch.text.tokens(), batch.pair.tokens())):
        first, second = ([word.lower() for word in side] for side in (first, second))
        shared = set(first) & set(second) if differentiate else set()
        p, h = (encode(model, [word for word in side if word not in shared]) for side in (first, second))
        expected = model.head.output(torch.tanh(model.head.hidden(torch.cat([p, h, p * h, p - h]))))
        torch.testing.assert_close(logits[row], expected)


@pytest.mark.parametrize(("name", "millions"), [("bilstm_mean", 2.06), ("inner_attention", 2.78)])
def test_parameter_counts_are_the_published_ones(tmp_path, name, millions):
    sizes = {"embedding_dim": 300, "hidden_size": 300, "pair_hidden_size": 256}
    model, _, _ = built(name, "nli", tmp_path, {"vectors": None}, **sizes)
    count = sum(weight.numel() for key, weight in model.named_parameters() if "embedder" not in key)
    assert round(count / 1e6, 2) == millions


def test_differentiating_single_texts_is_refused(tmp_path):
    with pytest.raises(UserError, match="differentiate_inputs needs pairs"):
        built("inner_attention", "classification", tmp_path, differentiate_inputs=True)
