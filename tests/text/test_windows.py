import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_text.text.windows import divide, sentence_starts


def spans(*arguments):
    return [(window.start, window.stop) for window in divide(*arguments)]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Li left. It rained!  Why?", ["It", "Wh"]),
        ("It was good.<br /><br />Then it was not.", ["Th"]),
        ("今天很好。明天下雨。", ["明天"]),
        ('He said: "go home. it costs 3.5 euros." Then he left.', ["it", "Th"]),
        ("A heading\r\n\r\nA line that is\nwrapped, e.g. here. ", ["A "]),
    ],
)
def test_sentences_are_located(text, sentences):
    assert [text[start : start + 2] for start in sentence_starts(text)] == sentences


def test_windows_hold_whole_sentences():
    assert spans(30, [3, 12, 22], range(30), 8, 20) == [(0, 12), (12, 22), (22, 30)]
    assert spans(30, [3, 12, 22], range(30), 25, 25) == [(0, 22), (22, 30)]


def test_a_sentence_that_is_too_long_is_divided_evenly_between_words():
    assert spans(41, [], range(0, 41, 3), 8, 20) == [(0, 12), (12, 27), (27, 41)]
    assert spans(41, [], [], 8, 20) == [(0, 14), (14, 28), (28, 41)]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, 90), *[st.sets(st.integers(0, 90))] * 2, st.integers(1, 30), st.integers(1, 30))
def test_windows_cover_every_piece_once_and_fit(size, sentences, words, least, most):
    sentences, words = (sorted(place for place in places if place <= size) for places in (sentences, words))
    windows = [list(range(size))[window] for window in divide(size, sentences, words, least, most)]
    assert [piece for window in windows for piece in window] == list(range(size))
    assert all(min(size, 1) <= len(window) <= most for window in windows)
