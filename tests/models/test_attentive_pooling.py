import pytest
import torch
import torch.nn.functional as F

from tests.support import built, word_vectors

NAMES = ["ap_cnn", "ap_bilstm", "qa_cnn", "qa_bilstm"]


def encode(model, tokens):
    words, core = word_vectors(model.embedder, model.schema, tokens), model.encoder.core
    if "bilstm" in model.name:
        return core(words)[0]
    k = model.options.width
    return core(F.pad(words.T, ((k - 1) // 2, k // 2))).T


def vectors(model, question, answer):
    q, a = encode(model, question), encode(model, answer)
    if model.name.startswith("qa_"):
        return q.max(0).values.tanh(), a.max(0).values.tanh()
    g = torch.tanh(q @ model.bilinear @ a.T)
    return g.max(1).values.softmax(0) @ q, g.max(0).values.softmax(0) @ a


@pytest.mark.parametrize("name", NAMES)
def test_scores_equal_the_equations(tmp_path, name):
    model, _, batch = built(name, "qa", tmp_path)
    expected = [
        F.cosine_similarity(*vectors(model, *pair), 0) for pair in zip(batch.text.tokens(), batch.pair.tokens())
    ]
    torch.testing.assert_close(model.scores(batch), torch.stack(expected))


def test_labelled_pairs_go_through_the_matching_head(tmp_path):
    model, _, batch = built("ap_cnn", "nli", tmp_path)
    expected = [model.head(*vectors(model, *pair)) for pair in zip(batch.text.tokens(), batch.pair.tokens())]
    torch.testing.assert_close(model(batch), torch.stack(expected))


@pytest.mark.parametrize(("kind", "own"), [("nli", True), ("qa", False)])
def test_only_the_head_for_labelled_pairs_has_its_own_rate(tmp_path, kind, own):
    model, _, _ = built("ap_cnn", kind, tmp_path, head_lr=0.03, ranking_loss="pointwise")
    assert model.own_rates() == ({model.head: 0.03} if own else {})


def test_a_pointwise_loss_keeps_the_order_of_the_cosines(tmp_path):
    model, _, batch = built("ap_cnn", "qa", tmp_path, ranking_loss="pointwise")
    cosines = [F.cosine_similarity(*vectors(model, *pair), 0) for pair in zip(batch.text.tokens(), batch.pair.tokens())]
    assert model(batch).shape == (12, 2)
    assert model.scores(batch).argsort().tolist() == torch.stack(cosines).argsort().tolist()
