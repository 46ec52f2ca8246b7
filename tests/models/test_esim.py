import torch

from tests.support import built, word_vectors


def align(model, first, second):
    a, b = (model.encoder.core(word_vectors(model.embedder, model.schema, side))[0] for side in (first, second))
    return a, b, (a @ b.T).softmax(1), (b @ a.T).softmax(1)


def plain(model, first, second):
    a, b, over_b, over_a = align(model, first, second)
    pooled = []
    for own, match in ((a, over_b @ b), (b, over_a @ a)):
        v = model.composer.core(model.projection(torch.cat([own, match, own - match, own * match], 1)).relu())[0]
        pooled += [v.mean(0), v.amax(0)]
    return model.output(model.hidden(torch.cat(pooled)).tanh())


def test_equals_the_equations_in_value_and_gradient(tmp_path):
    model, _, batch = built("esim", "nli", tmp_path, dropout=0.0, embedding_dropout=0.0)
    expected = torch.stack([plain(model, *pair) for pair in zip(batch.text.tokens(), batch.pair.tokens())])
    torch.testing.assert_close(model(batch), expected)
    got, wanted = (torch.autograd.grad(y.square().sum(), model.parameters()) for y in (model.train()(batch), expected))
    torch.testing.assert_close(got, wanted)


def test_the_parameter_count_is_the_published_one(tmp_path):
    model, _, _ = built("esim", "nli", tmp_path, {"vectors": None}, embedding_dim=300, hidden_size=300)
    count = sum(weight.numel() for key, weight in model.named_parameters() if "embedder" not in key)
    assert round(count / 1e6, 1) == 4.3


def test_views_are_both_alignments(tmp_path):
    model, data, _ = built("esim", "nli", tmp_path)
    batch = data.split("train").batch(torch.tensor([2]).numpy())
    (first,), (second,) = batch.text.tokens(), batch.pair.tokens()
    _, _, over_second, over_first = align(model, first, second)
    views = model.views(batch)
    assert [(view.rows, view.columns) for view in views] == [(second, first), (first, second)]
    torch.testing.assert_close([view.weights for view in views], [over_first, over_second])
