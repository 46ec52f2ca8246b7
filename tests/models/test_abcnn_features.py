import math
import random
from collections import Counter

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from lightning_text.data.split import Split
from lightning_text.models.parts.abcnn_features import COLUMNS, PairFeatures
from tests.support import built

STOP = ["the", "not", "Nobody", "?", "n't"]
CONTENT = ["cat", "Cat", "dog", "kab", "xqz"]


def rouge(first, second, gaps):
    a, b = (
        Counter((row[i], row[i + gap]) if gap else row[i] for gap in gaps for i in range(len(row) - gap))
        for row in (first, second)
    )
    return 2 * (a & b).total() / max(a.total() + b.total(), 1)


def plain(first, second, documents):
    found = set(first) & set(second) & set(CONTENT)
    return [
        len(first),
        len(second),
        len(found),
        sum(math.log((len(documents) + 1) / (sum(word in row for row in documents) + 1)) for word in found),
        *(rouge(first, second, gaps) for gaps in ([0], [1], range(6))),
        any(word in ("not", "nobody", "n't") for word in first + second),
        sum(word not in second for word in first),
        sum(word not in first for word in second),
    ]


def character_cosines(sides):
    def runs(words):
        text = f" {' '.join(words).lower()} "
        found = (text[start : start + size] for size in (1, 2, 3, 4) for start in range(len(text) - size + 1))
        return [run for run in found if run.strip()]

    distinct = [row for side in sides for row in set(map(tuple, side))]
    first, second = map(TfidfVectorizer(analyzer=runs, sublinear_tf=True).fit(distinct).transform, sides)
    return np.asarray(first.multiply(second).sum(1))


def test_features_equal_their_definitions_and_are_standardised(tmp_path):
    rng, schema = random.Random(0), built("overlap", "qa", tmp_path)[0].schema
    sides = [[[], *(rng.choices(STOP + CONTENT, k=rng.randrange(12)) for _ in range(79))] for _ in range(2)]
    split = Split.from_strings(schema, *([" ".join(row) for row in side] for side in sides))
    features = PairFeatures(list(COLUMNS), PairFeatures.gather(list(COLUMNS), split.columns.values()))
    documents = [[word.lower() for word in row] for side in sides for row in set(map(tuple, side))]
    expected = np.array([plain(*([word.lower() for word in row] for row in pair), documents) for pair in zip(*sides)])
    expected = np.hstack([expected, character_cosines(sides)])
    np.testing.assert_allclose(np.concatenate([features.raw(batch) for batch in split.batches(1)]), expected)
    features.standardise(split.batches(32))
    standard = (expected - expected.mean(0)) / expected.std(0)
    np.testing.assert_allclose(features(split.batch(np.arange(80))), standard, atol=1e-5)


def test_a_feature_that_never_varied_stays_finite(tmp_path):
    model, data, _ = built("overlap", "qa", tmp_path)
    features = PairFeatures(["negation"], {})
    features.standardise(data.split("train").batches())
    assert features(Split.from_strings(model.schema, ["It isn't"], ["so"]).batch(np.arange(1))).tolist() == [[1]]
