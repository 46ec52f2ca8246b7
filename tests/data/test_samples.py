import re

import numpy as np
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.samples import CANDIDATES, ROWS, SAMPLES, examples
from lightning_text.data.sources import load_corpus


@pytest.mark.parametrize("name", SAMPLES)
def test_loaded_rows_are_the_examples_with_their_evidence(name):
    corpus, splits = load_corpus(Source(name)), examples(name)
    assert corpus.synthetic and {split: len(table) for split, table in corpus.splits.items()} == ROWS
    assert corpus.splits["test"]["text"].to_pylist() == [row.text for row in splits["test"]]
    for row in splits["test"]:
        words = set(re.findall(r"\w+", f"{row.text} {row.pair}".lower()))
        assert row.evidence and {*row.evidence, *row.distractors} <= words
        assert not set(row.evidence) & set(row.distractors)
    assert 0 < np.mean([row.noisy for row in splits["test"]]) < 0.08
    if corpus.task != "qa":
        assert len({(row.text, row.pair) for rows in splits.values() for row in rows}) == sum(ROWS.values())


def test_a_similarity_counts_the_sentences_that_both_texts_have():
    for row in examples("sample_similarity")["val"]:
        shared = set(re.findall(r"The .*?\.", row.text)) & set(re.findall(r"The .*?\.", row.pair))
        assert (row.label == 1.25 * len(shared)) != row.noisy


def test_documents_have_three_to_seven_sentences():
    assert {row.text.count(".") for row in examples("sample_documents")["train"]} == {3, 4, 5, 6, 7}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample.labels])
def test_word_order_beats_a_bag_of_words(name):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    sample, splits = SAMPLES[name], examples(name)
    rows = splits["train"] + splits["val"]
    labels = [row.label for row in rows]
    labels = MultiLabelBinarizer().fit_transform(labels) if sample.multilabel else np.array(labels)
    train, val = slice(ROWS["train"]), slice(ROWS["train"], None)

    def score(longest):
        grams = CountVectorizer(ngram_range=(1, longest), stop_words=["the", "in"]).build_analyzer()
        features = CountVectorizer(
            analyzer=lambda r: [f"{a}|{b}" for a in grams(r.text) for b in grams(r.pair or "alone")], min_df=3
        ).fit_transform(rows)
        model = OneVsRestClassifier(LogisticRegression(C=3, max_iter=300)).fit(features[train], labels[train])
        if sample.task != "qa":
            return model.score(features[val], labels[val])
        best = model.decision_function(features[val]).reshape(-1, CANDIDATES).argmax(axis=1)
        return np.mean(labels[val].reshape(-1, CANDIDATES).argmax(axis=1) == best)

    bag, ordered = score(1), score(3)
    assert bag + 0.05 < ordered < 1
