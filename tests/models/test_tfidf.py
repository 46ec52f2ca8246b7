import logging

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import TFIDF, HypothesisOnly
from lightning_text.models.parts.tfidf_svm import Machines
from lightning_text.progress_lines import Progress
from tests.support import trainer, write_tiny

RECIPE = {"character_ngrams": 5, "classifier": "svm", "c": (0.1, 0.3, 1.0), "balance": 0.6}


def fitted(kind, folder, cls=TFIDF, **options):
    model, data = cls(**options), TextDataModule(**write_tiny(kind, folder))
    model.build(data)
    return model, data.split("train").batch(np.arange(12))


def scores(model, texts, pairs=None):
    return model.scores(Split.from_strings(model.schema, texts, pairs).batch(np.arange(len(texts))))


@pytest.mark.parametrize("bigrams", [True, False])
@pytest.mark.parametrize("kind", ["classification", "multilabel", "nli", "paraphrase"])
def test_probabilities_equal_scikit_learns(tmp_path, kind, bigrams):
    model, batch = fitted(kind, tmp_path, c=10.0, bigrams=bigrams)
    blocks = [
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 1 + bigrams), sublinear_tf=True).fit_transform(
            map(" ".join, text.tokens())
        )
        for text in (batch.sides if batch.pair else [batch.text])
    ]
    features = sparse.hstack(blocks).tocsr()
    plain = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear", tol=1e-8))
    assert len(model.weight) == features.shape[1]
    expected = plain.fit(features, batch.labels.numpy()).predict_proba(features)
    np.testing.assert_allclose(model.scores(batch), expected, atol=2e-3)


def test_hypothesis_only_never_sees_the_premise(tmp_path):
    for cls, blind in ((HypothesisOnly, True), (TFIDF, False)):
        model, batch = fitted("nli", tmp_path, cls)
        premises, hypotheses = (text.strings() for text in batch.sides)
        assert torch.equal(scores(model, premises[::-1], hypotheses), model.scores(batch)) == blind
        assert not torch.equal(scores(model, premises, hypotheses[::-1]), model.scores(batch))


def test_the_penalty_is_chosen_on_validation():
    def validated(c):
        torch.manual_seed(0)
        model, data = TFIDF(c=c), TextDataModule("sample_sentences")
        model.build(data)
        trainer().validate(model, data, verbose=False)
        return model.evaluation.metrics["accuracy"], model.chosen_c.item()

    weak, strong = validated(4.0), validated(2**-10)
    assert weak[0] > strong[0]
    assert validated((2**-10, 4.0)) == weak


def test_max_features_keeps_the_commonest(tmp_path):
    whole, cut = (fitted("classification", tmp_path, max_features=most)[0].blocks["text"] for most in (1000, 5))
    assert sorted(cut.documents) == sorted(whole.documents)[-5:]


@pytest.mark.parametrize("kind", ["paraphrase", "multilabel", "qa"])
def test_class_weights_favour_a_class(tmp_path, kind):
    weights = [1.0, 9.0, 1.0][: 3 if kind == "multilabel" else 2]
    plain, batch = fitted(kind, tmp_path, c=1.0)
    weighted, _ = fitted(kind, tmp_path, c=1.0, class_weights=weights)
    gain = weighted.scores(batch) - plain.scores(batch)
    assert (gain if kind == "qa" else gain[:, 1]).min() > 0


@pytest.mark.parametrize("options", [{}, RECIPE])
def test_token_shares_add_up_to_the_score(tmp_path, options):
    model, batch = fitted("qa", tmp_path, **options)
    question, answer = (text.strings()[1] for text in batch.sides)
    row = Split.from_strings(model.schema, [f"{question} xqz {question}"], [answer]).batch(np.arange(1))
    total = sum(view.weights.sum() for view in model.views(row)) + model.bias
    assert total.item() == pytest.approx(model.scores(row).item(), abs=1e-5)


def test_a_label_that_train_lacks_is_improbable(tmp_path):
    for split in ("train", "dev"):
        (tmp_path / f"{split}.csv").write_text("text,label\nred one,a\nred two,a\nblue one,b\nblue two,b\n")
    data = TextDataModule(str(tmp_path), test_fraction=0)
    data.schema.labels.append("c")
    model = TFIDF(c=10.0)
    model.build(data)
    probabilities = scores(model, ["red", "blue"])
    assert probabilities.argmax(1).tolist() == [0, 1]
    assert 0 < probabilities[:, 2].max() < probabilities[:, :2].min()


@pytest.mark.parametrize("c", [0.0, (), (1.0, -1.0)])
def test_a_senseless_penalty_is_refused(c):
    with pytest.raises(UserError, match=r"--model\.c "):
        TFIDF(c=c)


def keyword_data(folder, keywords, rows=200):
    """The keywords in turn among noise, each its row's label."""
    random = np.random.default_rng(0)
    words = [keywords[row % len(keywords)] for row in range(rows)]
    lines = [f"{' '.join(random.integers(300, size=5).astype(str))} {word},{word}\n" for word in words]
    (folder / "rows.csv").write_text("text,label\n" + "".join(lines), encoding="utf-8")
    return TextDataModule(str(folder / "rows.csv"))


def test_characters_explain_a_word_that_training_never_saw(tmp_path):
    model = TFIDF(**RECIPE)
    model.build(keyword_data(tmp_path, ["awful", "wonderful"]))
    row = Split.from_strings(model.schema, ["xq wondered zz"]).batch(np.arange(1))
    (view,) = model.views(row)
    assert model.scores(row)[0, 1] > 0.6
    assert view.weights[0] == view.weights[2] == 0 < view.weights[1]


def test_weights_find_a_rare_class(tmp_path):
    model = TFIDF(**RECIPE, class_weights="balanced")
    model.build(keyword_data(tmp_path, ["great"] + ["dull"] * 99, rows=1500))
    assert scores(model, ["1 2 3 4 5 dull", "1 2 3 4 5 great"]).argmax(1).tolist() == [0, 1]


def test_balance_of_1_is_balanced_class_weights(tmp_path):
    data = keyword_data(tmp_path, ["great", "dull", "dull", "dull"])
    models = [TFIDF(c=1.0, **options) for options in ({"balance": 1.0}, {"class_weights": "balanced"}, {})]
    for model in models:
        model.build(data)
    assert models[0].bias.item() == pytest.approx(models[1].bias.item(), abs=1e-3)
    assert models[0].bias.item() > models[2].bias.item() + 0.1


def test_many_classes_are_fitted_within_the_limit_with_progress(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(Progress, "seconds", 0)
    keywords = [f"key{first}{second}" for first in "abcdefgh" for second in "ijklm"]
    model = TFIDF(**RECIPE, max_weights=40 * 400)
    with caplog.at_level(logging.INFO):
        model.build(keyword_data(tmp_path, keywords, rows=600))
    assert model.weight.shape == (400, 40)
    assert "pass 2" in caplog.text
    likeliest = scores(model, [f"1 2 3 4 5 {word}" for word in keywords]).max(1)
    assert [model.schema.labels[index] for index in likeliest.indices] == keywords
    assert 0.8 < likeliest.values.mean() < 1


@pytest.mark.parametrize("classes", [2, 3])
def test_svm_probabilities_are_as_sure_as_the_labels_allow(tmp_path, classes):
    # The text names the label of 7 rows in 10, and the next label in the rest.
    rows = "".join(f"word{n % classes},{(n + (n // classes % 10 >= 7)) % classes}\n" for n in range(100 * classes))
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.csv").write_text(f"text,label\n{rows}")
    model = TFIDF(**RECIPE)
    model.build(TextDataModule(str(tmp_path)))
    assert scores(model, ["word0"])[0, 0].item() == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("classes", [1, 3, 40])
def test_fitting_by_row_equals_liblinear(classes):
    random = np.random.default_rng(0)
    features = sparse.random_array((120, 200), density=0.05, format="csr", dtype=np.float32, rng=random)
    targets = np.arange(120)[:, None] % max(classes, 2) == np.arange(classes)
    weights = random.uniform(0.5, 2, targets.shape).astype(np.float32)
    machines = Machines(features, targets, weights, seed=0)
    for c in (0.1, 0.3):
        machines.fit_by_row(c, tolerance=0)
    found = np.vstack([machines.weight, machines.bias])
    if machines.ratios is None:
        plain = [LinearSVC(C=0.3).fit(features, *columns) for columns in zip(targets.T, weights.T)]
        expected = np.array([[*model.coef_[0], *model.intercept_] for model in plain]).T
    else:
        machines.fit_by_class(0.3, tolerance=1e-6)
        expected = np.vstack([machines.weight, machines.bias])
    np.testing.assert_allclose(found, expected, atol=5e-3)
