from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import ABCNN3
from lightning_text.ops.kernels import plain_kernels
from tests.support import WORDS, built, trainer, word_vectors, write_tiny


def distance(x, y):
    return (x - y).square().sum(-1).clamp(min=1e-8).sqrt()


def match(x, y):
    return 1 / (1 + distance(x[:, None], y[None]))


def similarities(kinds, maps, vectors):
    values = {
        "cosine": F.cosine_similarity(*vectors, 0),
        "distance": distance(*vectors),
        "closeness": 1 / (1 + distance(*vectors)),
        "grid": F.adaptive_max_pool2d(match(*maps)[None], 10),
    }
    return [values[kind].flatten() for kind in kinds]


def network(model, blocks, first, second):
    kinds, w = model.settings.similarities, model.settings.width
    maps = [word_vectors(model.embedder, model.schema, row[: model.max_words]) for row in (first, second)]
    found = similarities(kinds, maps, [f.mean(0) for f in maps])
    for block in blocks:
        if model.name in ("abcnn1", "abcnn3"):
            a, (w0, w1) = match(*maps), (block.attention_map[0], block.attention_map[-1])
            maps = [torch.cat([maps[0], a @ w0[: a.shape[1]]], 1), torch.cat([maps[1], a.T @ w1[: len(a)]], 1)]
        cs = [block.convolution.core(F.pad(f.T, (w - 1, w - 1))).T.tanh() for f in maps]
        if model.name in ("abcnn2", "abcnn3"):
            weights = match(*cs).sum(1), match(*cs).sum(0)
            vectors = [a @ c / a.sum() for a, c in zip(weights, cs)]
            cs = [(a / a.sum() if model.options.normalize_attention else a)[:, None] * c for a, c in zip(weights, cs)]
            maps = [c.unfold(0, w, 1).sum(2) for c in cs]
        else:
            vectors, maps = [c.mean(0) for c in cs], [c.unfold(0, w, 1).mean(2) for c in cs]
        found += similarities(kinds, maps, vectors)
    return found


def inputs(model, batch):
    rows = []
    for features, *pair in zip(model.features(batch), batch.text.tokens(), batch.pair.tokens()):
        first, second = ([word.lower() for word in row] for row in pair)
        found = network(model, model.networks[0].blocks, first, second)
        if model.settings.unshared_network:
            rest = ([word for word in a if word not in b] or [""] for a, b in ((first, second), (second, first)))
            found += network(model, model.networks[1].blocks, *rest)
        rows.append(torch.cat([(torch.cat(found) - model.standardiser.mean) / model.standardiser.scale, features]))
    return torch.stack(rows)


def varied(model):
    """Texts shorter and longer than the pooled grid, a text that its pair empties, and unknown words."""
    words = [word for word in model.schema.vocabulary.words if word.isalpha()]
    first = [" ".join(words[:23]), words[3], " ".join(words[5:9]), f"xqz {words[7]}"]
    second = [" ".join(words[20:31]), " ".join(words[10:29] * 2), " ".join(words[2:12]), f"{words[9]} jjw"]
    return Split.from_strings(model.schema, first, second).batch(np.arange(4))


@pytest.mark.parametrize("kernels", [nullcontext, plain_kernels])
@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("bcnn", "paraphrase", {}),
        ("bcnn", "qa", {"blocks": 1, "max_words": 5, "features": []}),
        ("abcnn1", "qa", {"untie_attention": True}),
        ("abcnn2", "nli", {"normalize_attention": True}),
        ("abcnn3", "qa", {"width": 2, "unshared_network": True}),
        ("abcnn3", "paraphrase", {}),
        ("abcnn3", "nli", {}),
    ],
)
def test_logits_and_gradients_equal_the_equations(tmp_path, name, kind, options, kernels):
    model, _, _ = built(name, kind, tmp_path, **options)
    batch, weights = varied(model), [weight for weight in model.parameters() if weight.requires_grad]
    with kernels():
        got, expected = model(batch), model.output(inputs(model, batch))
    torch.testing.assert_close(got, expected)
    got, expected = (torch.autograd.grad(logits.square().sum(), weights) for logits in (got, expected))
    torch.testing.assert_close(got, expected, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "inputs", "width", "words"), [("qa", 3 + 4, 4, 40), ("paraphrase", 303 + 5, 3, 60), ("nli", 12 + 5, 3, 33)]
)
def test_each_task_gets_the_papers_settings(tmp_path, kind, inputs, width, words):
    model, _, batch = built("abcnn3", kind, tmp_path)
    block = model.networks[0].blocks[0]
    assert (model.output.in_features, block.width, block.attention_map.shape) == (inputs, width, (1, words, 16))
    assert not model.embedder.table.weight.requires_grad
    assert model.features(batch).mean(0).abs().max() < 1e-6


def test_the_output_layer_starts_as_a_regression_on_standardised_inputs(tmp_path):
    model, data = ABCNN3(filters=4), TextDataModule(**write_tiny("nli", tmp_path))
    model.build(data)
    batch = data.split("train").batch(np.arange(12))
    x = inputs(model.double(), batch).detach().numpy()
    np.testing.assert_allclose(x.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(x[:, :2].std(0), 1, atol=1e-3)
    expected = LogisticRegression().fit(x, batch.labels).predict_proba(x)
    np.testing.assert_allclose(model.scores(batch).detach(), expected, atol=1e-2)


@pytest.mark.parametrize(("name", "cut"), [("abcnn1", 2), ("abcnn2", 1)])
def test_cut_rows_are_counted(tmp_path, name, cut):
    model, _, _ = built(name, "nli", tmp_path)  # The data is cut at 40 words, and abcnn1 cuts at 33.
    split = Split.from_strings(model.schema, ["a " * 33, "a", "a " * 41], ["b", "b " * 34, "b"])
    assert model.count_truncated(split) == cut


@pytest.mark.parametrize("untie", [False, True])
def test_paraphrases_are_also_trained_swapped(tmp_path, untie):
    model, _, batch = built("abcnn3", "paraphrase", tmp_path, untie_attention=untie)
    losses = [F.cross_entropy(model(b), b.labels) for b in (batch, replace(batch, text=batch.pair, pair=batch.text))]
    assert abs(losses[0] - losses[1]) > 1e-4
    torch.testing.assert_close(model.loss(batch), sum(losses) / 2)
    model.settings = model.settings._replace(swap_pairs=False)
    torch.testing.assert_close(model.loss(batch), losses[0])


def test_the_order_of_candidates_changes_no_score(tmp_path):
    model, _, batch = built("abcnn3", "qa", tmp_path)
    order = np.random.default_rng(0).permutation(12)
    torch.testing.assert_close(model.scores(batch.select(order)), model.scores(batch)[order])


def test_blocks_can_be_trained_in_turn(tmp_path):
    model = ABCNN3(filters=4, first_block_epochs=2, weight_decay=0.1)
    states = []

    class Watch(pl.Callback):
        def on_train_epoch_start(self, trainer, model):
            states.append([block.convolution.core.weight.clone() for block in model.networks[1].blocks])

        def on_validation_end(self, trainer, model):
            batch = trainer.datamodule.split("train").batch(np.arange(2))
            states[-1].append(bool(model.output_inputs(model.compare(batch), batch)[:, 4:6].any()))

    trainer(max_epochs=4, callbacks=[Watch()]).fit(model, TextDataModule(**write_tiny("nli", tmp_path)))
    moved = [[not torch.equal(old[i], new[i]) for i in (0, 1)] for old, new in pairwise(states)]
    assert moved == [[True, False], [True, False], [False, True]]
    assert [state[2] for state in states] == [False, False, True, True]
    with pytest.raises(UserError, match="first_block_epochs must be below"):
        trainer(max_epochs=2).fit(ABCNN3(first_block_epochs=2), TextDataModule(**write_tiny("nli", tmp_path)))


@pytest.mark.parametrize(("kind", "refit"), [("nli", "logistic"), ("qa", "svm")])
def test_a_refitted_classifier_validates_and_is_saved(tmp_path, kind, refit):
    model, data = ABCNN3(filters=4, refit=refit), TextDataModule(**write_tiny(kind, tmp_path))
    fitter = trainer(max_epochs=2, precision="64-true")
    fitter.fit(model, data)
    batch = data.split("train").batch(np.arange(12))
    x = inputs(model, batch).detach().numpy()
    if refit == "logistic":
        expected = LogisticRegression().fit(x, batch.labels).predict_proba(x)
    else:
        expected = LinearSVC().fit(x, batch.labels).decision_function(x)
    np.testing.assert_allclose(model.evaluation.scores, expected, atol=1e-3)
    fitter.save_checkpoint(tmp_path / "best.ckpt")
    np.testing.assert_allclose(lightning_text.load(tmp_path).model.scores(batch).detach(), expected, atol=1e-2)


def test_views_show_both_attentions_with_the_words_they_cover(tmp_path):
    model, _, _ = built("abcnn3", "nli", tmp_path, max_words=3)
    a, b, c, d = WORDS[10:14]
    views = model.views(Split.from_strings(model.schema, [f"{a} {b} {c} {d}"], [b]).batch(np.arange(1)))
    assert [view.title.split()[0] for view in views] == ["Input", "Pooling"] * 2
    assert views[0].rows == [a, b, c] and views[0].weights[1, 0] > 0.999
    assert views[1].rows == [a, f"{a} {b}", f"{a} {b} {c}", f"{b} {c}", c]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("abcnn2", {"untie_attention": True}),
        ("abcnn1", {"normalize_attention": True}),
        ("bcnn", {"first_block_epochs": 1, "blocks": 1}),
        ("bcnn", {"refit": "svm", "ranking_loss": "pairwise"}),
        ("bcnn", {"swap_pairs": True}),
        ("bcnn", {"similarities": []}),
        ("bcnn", {"features": ["bleu"]}),
        ("bcnn", {"features": ["rouge", "rouge"]}),
    ],
)
def test_what_cannot_apply_is_refused_by_name(tmp_path, name, options):
    with pytest.raises(UserError, match=next(iter(options))):
        built(name, "qa", tmp_path, **options)
