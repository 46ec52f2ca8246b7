import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.models import Cosine, Majority
from tests.support import tiny_rows, write_tiny


def runs_of_characters(text):
    spaced = f" {text.lower().replace('.', ' .')} "
    runs = (spaced[start : start + size] for size in (1, 2, 3) for start in range(len(spaced) - size + 1))
    return [run for run in runs if run != " "]


@pytest.mark.parametrize(
    ("longest", "reading"), [(None, {"token_pattern": r"\w+|\."}), (3, {"analyzer": runs_of_characters})]
)
def test_it_is_a_straight_line_through_scikit_learns_cosine(longest, reading, tmp_path):
    (model := Cosine(longest)).build(TextDataModule(**write_tiny("pair_regression", tmp_path)))
    firsts, seconds, scores = zip(*(row.values() for row in tiny_rows("pair_regression")))
    vectorizer = TfidfVectorizer(sublinear_tf=True, **reading).fit(firsts + seconds)
    cosines = np.asarray(vectorizer.transform(firsts).multiply(vectorizer.transform(seconds)).sum(1))[:, 0]
    line, predictor = np.polyfit(cosines, scores, 1), lightning_text.load(model)
    np.testing.assert_allclose(predictor.predict(firsts, seconds), np.polyval(line, cosines), atol=1e-5)
    assert predictor.predict(["xqz", ""], ["xqz", ""]) == pytest.approx(np.polyval(line, [1, 0]), abs=1e-5)
    shares = [weight for _, weight in predictor.explain(firsts[2], seconds[2]).words(side=1)]
    assert sum(shares) == pytest.approx(cosines[2])


def test_the_floor_is_the_weighted_mean():
    rows = {"text": ["a", "b"], "label": [0.5, 4.5], "w": [3, 1]}
    (model := Majority()).build(TextDataModule(rows, val_fraction=0, test_fraction=0, weight_column="w"))
    assert lightning_text.load(model).predict("c") == pytest.approx(1.5)
