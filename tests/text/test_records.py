import json

import numpy as np
import pytest

from lightning_text.text.records import Decoder

SCORES = np.array([[0.25, 0.5, 0.25], [0.125, 0.125, 0.75]], dtype=np.float32)
ALL = [{"a": 0.25, "b": 0.5, "c": 0.25}, {"a": 0.125, "b": 0.125, "c": 0.75}]


@pytest.mark.parametrize(
    ("decoder", "scores", "expected"),
    [
        (Decoder("label", list("abc")), SCORES, [{"label": "b"}, {"label": "c"}]),
        (Decoder("labels", list("abc"), 0.2), SCORES, [{"labels": ["a", "b", "c"]}, {"labels": ["c"]}]),
        (Decoder("labels", list("abc")), SCORES, [{"labels": []}, {"labels": ["c"]}]),
        (Decoder("score"), np.array([-1.5, 2]), [{"score": -1.5}, {"score": 2}]),
        (Decoder("perplexity"), np.array([[0, 3], [2, 2]]), [{"perplexity": 1}, {"perplexity": np.e}]),
    ],
)
def test_records_of_each_kind_before_and_after_storing(decoder, scores, expected):
    if decoder.labels:
        expected = [record | {"probabilities": row} for record, row in zip(expected, ALL)]
    stored = Decoder.from_plain(json.loads(json.dumps(decoder.to_plain())))
    assert decoder(scores) == json.loads(json.dumps(stored(scores))) == expected
    assert decoder(scores[:0]) == decoder(scores[:0], top_k=1) == []


def test_top_k_keeps_the_best_probabilities_and_every_chosen_label():
    records = Decoder("labels", list("abc"), 0.2)(SCORES, top_k=2)
    assert [list(record["probabilities"].items()) for record in records] == [
        [("b", 0.5), ("a", 0.25)],
        [("c", 0.75), ("a", 0.125)],
    ]
    assert records[0]["labels"] == ["a", "b", "c"]
    assert [record["probabilities"] for record in Decoder("label", list("abc"))(SCORES, top_k=9)] == ALL


def test_only_many_labels_are_cut_for_storing():
    assert [Decoder("label", list(map(str, range(n)))).stored_top_k for n in (100, 101)] == [None, 20]
