"""The models as scikit-learn estimators."""

import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import lightning_text
from lightning_text import TextClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]
WORDS = ["apple", "berry", "cherry"]
TEXTS = [f"one {WORDS[row % 3]} number {row}" for row in range(60)]
QUICK = {"model.buckets": 100, "data.batch_size": 4, "data.min_batches": 1, "trainer.max_epochs": 4}


def test_it_cross_validates_quietly_and_leaves_nothing(tmp_path, monkeypatch, capfd):
    for name in ("work", "temp", "cache"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.setenv("LT_CACHE_DIR", str(tmp_path / "cache"))
    state = torch.get_rng_state()
    scores = cross_val_score(lightning_text.TextClassifier("textcnn"), TEXTS, [row % 3 for row in range(60)], cv=2)
    assert scores.min() > 0.9
    assert tuple(capfd.readouterr()) == ("", "")
    left = [path for path in tmp_path.glob("*/*") if not path.name.startswith("torchinductor")]
    assert left == []
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("classes", [[-1, 2, 10], ["1", "1.0", "a,b"], [False, True, True]])
def test_labels_come_back_as_they_went_in(classes):
    labels = [classes[row % 3] for row in range(60)]
    model = TextClassifier("fasttext", QUICK).fit(pd.Series(TEXTS, index=range(5, 65)), labels)
    assert model.predict(pd.DataFrame({"text": TEXTS})).tolist() == labels
    assert model.classes_[model.predict_proba(TEXTS).argmax(1)].tolist() == labels


def test_it_is_searched_in_a_pipeline_cloned_and_pickled():
    labels = [WORDS[row % 3] for row in range(60)]
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), TextClassifier("fasttext", QUICK))
    search = GridSearchCV(pipeline, {"textclassifier__model.lr": np.array([0, 0.2])}, cv=2).fit(TEXTS, labels)
    assert (search.best_params_, search.best_score_) == ({"textclassifier__model.lr": 0.2}, 1)
    assert "model.lr" not in QUICK
    best = search.best_estimator_
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(best)).predict_proba(TEXTS), best.predict_proba(TEXTS))
    with pytest.raises(NotFittedError):
        clone(best[-1]).predict(TEXTS)


def test_random_state_takes_what_scikit_learn_documents():
    def seeds(random_state, fits=2):
        model = TextClassifier("majority", random_state=random_state)
        found = [model.fit(TEXTS, [row % 3 for row in range(60)]).result_["seed"] for _ in range(fits)]
        assert model.random_state is random_state
        return found

    assert seeds(np.int64(7)) == [7, 7]
    first, second = seeds(np.random.RandomState(3))
    np.random.seed(3)
    assert first != second and seeds(None) == [first, second]
    for wrong in (-1, 1.5, "7"):
        with pytest.raises(ValueError, match=r"[Ss]eed"):
            seeds(wrong)


def test_pairs_and_several_labels():
    pairs, labels = [("the same", text) for text in TEXTS], [row % 3 == 1 for row in range(60)]
    assert TextClassifier("tfidf").fit(pairs, labels).score(pairs, labels) == 1
    several = np.array([[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 1, 0]] * 20)
    np.testing.assert_array_equal(TextClassifier("tfidf").fit(TEXTS, several).predict(TEXTS), several)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["a", None], [0, 1], r"texts\[1\] is"),
        ([("a", "b", "c")] * 2, [0, 1], "Its shape is"),
        (["a", "b"], [[0, 2], [1, 0]], "only 0 and 1"),
        (["a", "b"], [0.5, 1.5], "Unknown label type"),
        (["a", "b"], [0, 1, 1], "inconsistent numbers"),
    ],
)
def test_mistakes_are_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(X, y)
