"""Calibration error, and the rule by which a classifier declines."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchmetrics.functional.classification import multiclass_calibration_error

from lightning_text.text.abstention import Abstention
from lightning_text.text.records import Decoder, with_abstain
from lightning_text.text.reliability import BINS, reliability
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.vocabulary import Vocabulary

WORDS = Vocabulary(["", "often", "once"], np.array([0, 9, 1]), True, extra_words=["pretrained"])
VECTORS = {"often": [3, 1, 7], "Often once": [1, 5, 0], "pretrained new": [0, 1, 0], "": [1, 1, 1]}
SCORES = np.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5], [1, 0]])
SURE = SCORES.max(1)
RULE = Abstention(0.0, 0.0, np.ones(4), np.ones(3), np.eye(3)[:, :2], np.array([[1, 0], [0.6, 0.8]]), np.eye(2)[1:])


def signals(rule, pairs=None):
    schema = SimpleNamespace(tokenizer=Tokenizer("word", 50), vocabulary=WORDS)
    return rule.signals(schema, SCORES, list(VECTORS), pairs, lambda texts: np.array([VECTORS[t] for t in texts]))


def test_calibration_error_equals_torchmetrics():
    rng = np.random.default_rng(0)
    scores, labels = rng.dirichlet([0.5] * 4, 500), rng.integers(0, 4, 500)
    expected = multiclass_calibration_error(torch.tensor(scores), torch.tensor(labels), 4, n_bins=BINS)
    assert reliability(scores, labels).error == pytest.approx(expected.item(), abs=1e-6)


def test_labels_that_are_plainly_absent_hide_no_error():
    scores, marks = np.full((10, 100), 0.001), np.zeros((10, 100), dtype=bool)
    scores[:, 0], marks[:6, 0] = 0.9, True
    assert reliability(scores, marks).error == pytest.approx(0.3)


def test_each_signal():
    expected = [[0.9, 0.9, 1, 1], [0.6, 0.7, 0.8, 0], [0.5, 0, 0, 1], [1, 0, 0, 1]]
    np.testing.assert_allclose(signals(RULE), expected)
    both = signals(Abstention(0, 0, np.ones(2)), ["once"] * 4)
    np.testing.assert_allclose(both[:, 1], [1.4 / 2, 1.9 / 3, 0.5 / 3, 0.5 / 2])


def test_either_threshold_declines():
    assert replace(RULE, min_probability=0.7).declines(SURE, signals(RULE)).tolist() == [False, True, True, False]
    assert replace(RULE, min_familiarity=2.05).declines(SURE, signals(RULE)).tolist() == [False, False, True, True]


def test_abstain_follows_the_answer_and_survives_storing():
    decoder = Decoder.from_plain(Decoder("label", ["a", "b"], abstention=RULE).to_plain())
    np.testing.assert_array_equal(signals(decoder.abstention), signals(RULE))
    (record,) = with_abstain(decoder(SCORES[:1]), np.array([True]))
    assert list(record.items()) == [("label", "a"), ("abstain", True), ("probabilities", {"a": 0.9, "b": 0.1})]
