"""Texts that are longer than an encoder's limit."""

import random

import numpy as np
import pytest
import torch

import lightning_text
from lightning_text.data.split import Split
from lightning_text.ops import chunks
from tests.models.test_bert import PIECES, one, pieces, plain
from tests.support import WORDS, built

MODELS = ["bert", "frozen_encoder", "piece_cnn"]


def sentences(count, seed=0, words=WORDS):
    """Each has enough pieces for a window of its own."""
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, k=rng.randint(4, 7))).capitalize() + "." for _ in range(count)]


def long(count=12, seed=0):
    return " ".join(sentences(count, seed))


def windows(model, *texts):
    found = model.pieces(*one(model, *texts).texts)
    return [[PIECES[index] for index in ids[mask > 0]] for ids, mask in zip(found.ids, found.mask)]


@pytest.mark.parametrize("kind", ["classification", "regression"])
def test_a_long_text_combines_the_logits_of_its_sentences(tmp_path, kind):
    model, _, _ = built("bert", kind, tmp_path, pooling="mean")
    vectors = torch.stack([plain(model, sentence)[0].mean(0) for sentence in sentences(12)])
    logits, batch = model.head.output(vectors), one(model, long())
    expected = (
        (logits.abs().softmax(0) * logits).sum(0) if kind == "regression" else (4 * logits).exp().mean(0).log() / 4
    )
    torch.testing.assert_close(model(batch)[0], expected)
    torch.testing.assert_close(model.embed(batch.text)[0], vectors.mean(0))


@pytest.mark.parametrize("kind", ["classification", "nli"])
@pytest.mark.parametrize("name", MODELS)
def test_the_end_counts_unless_texts_are_cut_and_short_texts_read_the_same(tmp_path, name, kind):
    (whole, _, short), (cut, _, _) = (built(name, kind, tmp_path, long_texts=how) for how in ("whole", "cut"))
    assert torch.equal(whole(short), cut(short))
    texts = [long() + " Kab kab kab kab.", long() + " Lof lof lof lof.", "Mif."]
    for sides in [(texts,)] if kind == "classification" else [(texts, ["Nub."] * 3), (["Nub."] * 3, texts)]:
        split = Split.from_strings(whole.schema, *sides)
        batch = split.batch(np.arange(3))
        assert (whole.count_truncated(split), cut.count_truncated(split)) == (0, 2)
        torch.testing.assert_close(*cut(batch)[:2])
        assert not torch.allclose(*whole(batch)[:2])
        torch.testing.assert_close(whole(batch), torch.cat([whole(one(whole, *row)) for row in zip(*sides)]))
        for view, side in zip(whole.views(batch.select(np.arange(1))), sides, strict=True):
            assert view.tokens == side[0].replace(".", " .").split() and view.weights.sum() > 0


def test_a_question_is_in_every_window_of_its_answer(tmp_path):
    model, _, _ = built("bert", "qa", tmp_path)
    found = windows(model, "kab lof", long())
    assert all(window[:6] == ["[CLS]", *pieces("kab lof"), "[SEP]"] and len(window) <= 48 for window in found)
    assert [piece for window in found for piece in window[6:-1]] == pieces(long())


def test_two_long_texts_are_read_whole_in_linearly_many_windows(tmp_path):
    model, _, _ = built("bert", "nli", tmp_path)
    found = windows(model, long(40), long(20, seed=1))
    assert len(found) <= 40 and max(map(len, found)) <= 48
    firsts, seconds = zip(*(" ".join(window[1:-1]).split(" [SEP] ") for window in found))
    assert " ".join(firsts).split() == pieces(long(40))
    assert " ".join(dict.fromkeys(seconds)).split() == pieces(long(20, seed=1))


@pytest.mark.parametrize("name", MODELS)
def test_a_text_beyond_the_most_pieces_is_counted_as_cut(tmp_path, name):
    model, _, _ = built(name, "classification", tmp_path, max_text_pieces=100)
    assert model.count_truncated(Split.from_strings(model.schema, ["kab " * 50, "kab " * 51])) == 1
    assert model.views(one(model, "kab " * 60))[0].tokens == ["kab"] * 50


def test_training_keeps_the_activations_of_one_chunk_and_gets_the_same_gradients(tmp_path, monkeypatch):
    model, _, _ = built("bert", "classification", tmp_path)
    batch, weights = one(model, long(60)), [weight for weight in model.parameters() if weight.requires_grad]

    def gradients_and_memory():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()) or kept, lambda x: x):
            logits = model(batch)
        return [each.to_dense() for each in torch.autograd.grad(logits.square().sum(), weights)], sum(sizes)

    expected, at_once = gradients_and_memory()
    monkeypatch.setattr(chunks, "_PIECES_AT_ONCE", 100)
    found, in_chunks = gradients_and_memory()
    torch.testing.assert_close(found, expected)
    assert in_chunks < at_once / 4


@pytest.mark.parametrize(
    ("name", "kind"), [("bert", "qa"), ("bert", "regression"), ("frozen_encoder", "nli"), ("piece_cnn", "multilabel")]
)
def test_a_bundle_reads_long_texts_as_its_run_does(tmp_path, name, kind):
    model = built(name, kind, tmp_path)[0]
    run, bundle = lightning_text.load(model), lightning_text.load(lightning_text.export(model, tmp_path / "bundle"))
    texts = [long(30), "Kab.", long(9, seed=1), "lof " * 200]
    pairs = texts[1:] + texts[:1] if model.schema.pairs else None
    found, expected = bundle.score(texts, pairs), run.score(texts, pairs)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    np.testing.assert_allclose(bundle.embed(texts), run.embed(texts), atol=1e-4)
    assert found.truncated == expected.truncated == 0


@pytest.mark.parametrize("run", ["release1/runs/bert", "format2/runs/frozen_encoder"])
def test_a_stored_run_still_cuts(request, run):
    folder = request.config.rootpath / "tests/fixtures" / run
    model = lightning_text.load(folder).model
    for opened in (model, type(model).load_from_checkpoint(folder / "best.ckpt")):
        assert opened.hparams.long_texts == "cut"
        assert opened.pieces(one(opened, long(200)).text).windows.tolist() == [1]


def test_the_similarity_of_long_texts_compares_their_embeddings(tmp_path):
    model, _, _ = built("bert", "pair_regression", tmp_path, pooling="mean")
    batch = one(model, long(), long(seed=1))
    torch.testing.assert_close(model(batch), model.head(*map(model.embed, batch.sides)))
    assert [view.tokens[-1] for view in model.views(batch)] == [".", "."]
