import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import TFIDF, HypothesisOnly
from tests.support import trainer, write_tiny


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


def test_token_shares_add_up_to_the_score(tmp_path):
    model, batch = fitted("qa", tmp_path)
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
