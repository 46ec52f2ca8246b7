import numpy as np
import pytest
import torch
import torch.nn.functional as F

from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import DRCN
from lightning_text.models.support.building import assemble
from tests.support import built, word_vectors

NO_DROPOUT = {"dropout": 0.0, "code_dropout": 0.0, "embedding_dropout": 0.0}


def small(name, folder):
    return {"hidden_size": 8, "layers": 2, "code_size": 24, "char_dim": 4, "char_filters": 6}


def spell(model, word):
    encoder = model.extras["characters"]
    letters = encoder.table.weight[[model.assets["alphabet"].find(letter) + 1 for letter in word]]
    core = encoder.convolution.cores[0]
    return F.conv1d(letters.T, core.weight, core.bias, padding=model.options.char_width - 1).amax(1)


def represent(model, words, other):
    options, parts = model.options, [word_vectors(model.embedder, model.schema, words)]
    if options.fixed_embeddings:
        parts.append(word_vectors(model.extras["fixed"], model.schema, words))
    if options.char_filters:
        parts.append(torch.stack([spell(model, word) for word in words]))
    if options.match_flag:
        parts.append(torch.tensor([[float(word.lower() in map(str.lower, other))] for word in words]))
    return torch.cat(parts, 1)


def plain(model, first, second, bottlenecks):
    """The logits, each autoencoder's squared errors, the second text's attention maps, and the top layer."""
    options = model.options
    xs = [represent(model, first, second), represent(model, second, first)]
    if options.connection == "residual":
        xs = carried = [model.entry(x) for x in xs]
    errors, maps = [], []
    for layer, recurrence in enumerate(model.recurrences, 1):
        hs = [recurrence.core(x)[0] for x in xs]
        e = F.cosine_similarity(hs[0][:, None], hs[1][None], dim=2)
        maps.append(e.T.softmax(1))
        attended = [[e.softmax(1) @ hs[1]], [maps[-1] @ hs[0]]] if options.attention else [[], []]
        if options.connection == "residual":
            hs = carried = [h + x for h, x in zip(hs, carried)]
        xs = [torch.cat([h, *a, *[x] * (options.connection == "dense")], 1) for h, a, x in zip(hs, attended, xs)]
        if layer in bottlenecks:
            codes = [model.encoders[str(layer)](x).relu() for x in xs]
            errors.append((model.decoders[str(layer)](torch.cat(codes)) - torch.cat(xs).detach()).square())
            xs = codes
    p, q = (x.max(0).values for x in xs)
    v = torch.cat([p, q, p + q, p - q, (p - q).abs()])
    for linear, norm in (model.head[1:3], model.head[5:7]):
        v = ((linear(v) - norm.running_mean) / (norm.running_var + norm.eps).sqrt() * norm.weight + norm.bias).relu()
    return model.head[-1](v), errors, maps, xs


@pytest.mark.parametrize(
    ("options", "bottlenecks"),
    [
        ({"layers": 5, "reconstruction_weight": 0.5}, [3, 5]),
        ({"autoencoder_every": 1, "attention": False, "match_flag": False}, [1, 2]),
        ({"autoencoder": False, "fixed_embeddings": False}, []),
        ({"connection": "residual", "layers": 3}, []),
        ({"connection": "residual", "attention": False}, []),
        ({"connection": "plain", "char_filters": 0}, []),
        ({"connection": "plain", "attention": False, "char_width": 2}, []),
    ],
)
def test_equals_the_equations_in_value_loss_and_gradient(tmp_path, options, bottlenecks):
    model, _, batch = built("drcn", "nli", tmp_path, **options)
    model.train()(batch)  # Moves the running statistics.
    batch = batch.select(np.arange(1, 4))
    rows = [plain(model.eval(), *pair, bottlenecks) for pair in zip(batch.text.tokens(), batch.pair.tokens())]
    logits = torch.stack([row[0] for row in rows])
    torch.testing.assert_close(model(batch), logits)
    error = sum(torch.cat(errors).mean() for errors in zip(*(row[1] for row in rows)))
    losses = model.loss(batch), F.cross_entropy(logits, batch.labels) + options.get("reconstruction_weight", 1) * error
    torch.testing.assert_close(*losses)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in losses))


def test_unknown_words_are_matched_and_spelt_by_their_letters(tmp_path):
    model, _, _ = built("drcn", "nli", tmp_path)
    batch = Split.from_strings(model.schema, ["Bakka mimi é好"], ["bakka lolo 好"]).batch(np.arange(1))
    expected = plain(model, batch.text.tokens()[0], batch.pair.tokens()[0], [2])[0]
    torch.testing.assert_close(model(batch)[0], expected)


@pytest.mark.parametrize(
    ("options", "millions"),
    [({}, 6.7), ({"autoencoder": False}, 20), ({"attention": False, "match_flag": False}, 5.6)],
)
def test_parameter_counts_are_the_published_ones(tmp_path, options, millions):
    data = built("drcn", "nli", tmp_path, {"vectors": None})[1]
    model = DRCN(**options)
    with torch.device("meta"):
        model.schema = data.schema
        assemble(model, model.gather(data))
    count = sum(w.numel() for key, w in model.named_parameters() if "embedder" not in key and "fixed" not in key)
    assert float(f"{count / 1e6:.2g}") == millions


def test_one_copy_of_the_vectors_is_trained_and_the_other_is_not(tmp_path):
    model = DRCN(**small("drcn", tmp_path))
    model.build(built("drcn", "nli", tmp_path)[1])
    trained, fixed = model.embedder, model.extras["fixed"]
    assert (trained.table.weight.requires_grad, fixed.table.weight.requires_grad) == (True, False)
    vectors = [word_vectors(table, model.schema, ["kaf", "lob"]) for table in (trained, fixed)]
    assert torch.equal(*vectors)
    assert vectors[0].any()


@pytest.mark.parametrize(
    ("kind", "batch_norm", "expected"),
    [("nli", None, 2), ("qa", None, 2), ("paraphrase", None, 0), ("paraphrase", True, 2), ("nli", False, 0)],
)
def test_batch_norm_is_for_asymmetric_tasks_unless_asked(tmp_path, kind, batch_norm, expected):
    model, _, _ = built("drcn", kind, tmp_path, batch_norm=batch_norm)
    assert sum(isinstance(module, torch.nn.BatchNorm1d) for module in model.modules()) == expected


def test_a_training_batch_of_one_row_uses_the_running_statistics(tmp_path):
    model, _, batch = built("drcn", "nli", tmp_path, **NO_DROPOUT)
    model.train()(batch)
    row, before = batch.select(np.array([0])), [buffer.clone() for buffer in model.buffers()]
    loss = model.loss(row)
    loss.backward()
    assert all(weight.grad.any() for weight in model.parameters() if weight.requires_grad)
    torch.testing.assert_close(list(model.buffers()), before)
    torch.testing.assert_close(loss, model.eval().loss(row))


def test_views_are_the_attentions_their_mean_and_the_pooling_wins(tmp_path):
    model, _, batch = built("drcn", "nli", tmp_path)
    batch = batch.select(np.array([2]))
    _, _, maps, tops = plain(model, batch.text.tokens()[0], batch.pair.tokens()[0], [2])
    alive = [x[:, x.amax(0) > 0] for x in tops]  # A feature that is zero throughout has no winner.
    wins = [torch.bincount(x.argmax(0), minlength=len(x)) / x.shape[1] for x in alive]
    views = [view.weights for view in model.views(batch)]
    torch.testing.assert_close(views, [sum(maps) / 2, *wins, *maps], check_dtype=False)


def test_an_autoencoder_without_dense_connections_is_refused():
    with pytest.raises(UserError, match=r"autoencoder needs --model\.connection dense"):
        DRCN(connection="plain", autoencoder=True)
