"""The shipped recipes learn data that is small, lopsided or has many labels. A keyword decides each label."""

import random

import pytest

import lightning_text

pytestmark = pytest.mark.slow


def word(number):
    return "".join(chr(97 + number // 26**place % 26) for place in range(3))


def texts(keys, noise):
    rng = random.Random(0)
    rows = ([f"key{word(key)}" for key in row] + [word(rng.randrange(3000)) for _ in range(noise)] for row in keys)
    return [" ".join(rng.sample(row, len(row))) for row in rows]


@pytest.fixture
def fit(tmp_path):
    def tested(model, data=None, **options):
        return lightning_text.fit(model, data, options=options | {"wandb": False}, run_dir=tmp_path).result["test"]

    return tested


def test_fasttext_keeps_many_small_classes_apart(fit):
    labels = [row % 200 for row in range(2400)]
    data = {"text": texts(([label] * 2 for label in labels), 8), "label": [f"c{label}" for label in labels]}
    assert fit("fasttext", data)["accuracy"] > 0.95


@pytest.mark.parametrize(("model", "options"), [("fasttext", {}), ("textcnn", {"model.embedding_dim": 100})])
def test_many_rare_labels_are_learnt(fit, model, options):
    rng = random.Random(0)
    labels = [sorted({row % 200, rng.randrange(200), rng.randrange(200)}) for row in range(2000)]
    data = {"text": texts(labels, 5), "labels": [[f"l{label}" for label in row] for row in labels]}
    assert fit(model, data, **options)["micro_f1"] > 0.9


@pytest.mark.parametrize("model", ["fasttext", "han", "tfidf"])
def test_class_weights_find_one_row_in_a_hundred(fit, model):
    rare = [row % 100 == 0 for row in range(5000)]
    keys = ([3 * is_rare + row // 100 % 3] for row, is_rare in enumerate(rare))
    data = {"text": texts(keys, 12), "label": ["yes" if is_rare else "no" for is_rare in rare]}
    assert fit(model, data, **{"model.class_weights": "balanced"})["f1"] > 0.9


@pytest.mark.parametrize("model", ["leam", "esim", "mwan"])
def test_a_short_schedule_still_learns_its_sample(tmp_path, model):
    result = lightning_text.fit(model, options={"wandb": False}, run_dir=tmp_path / "run").result
    floor = lightning_text.fit(
        "majority", result["dataset"], options={"wandb": False}, run_dir=tmp_path / "floor"
    ).result
    assert result["test"]["accuracy"] > max(0.8, floor["test"]["accuracy"] + 0.2)


@pytest.mark.parametrize("model", ["han", "rcnn"])
def test_a_small_file_with_no_vectors_is_learnt(fit, model):
    """Each keyword is used too seldom for the vocabulary that suits a large corpus."""
    keys = [row % 100 for row in range(600)]
    data = {"text": texts(([key] for key in keys), 2), "label": [f"c{key % 10}" for key in keys]}
    assert fit(model, data)["accuracy"] > 0.8


def test_the_ranking_recipe_of_ap_cnn_does_not_diverge_under_another_head(fit):
    assert fit("ap_cnn", "sample_similarity", **{"trainer.max_epochs": 2})["spearman"] > 0.7
