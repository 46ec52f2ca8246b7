import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_text.data.tokenized import Indexer
from lightning_text.text.lexicon import fnv1a
from lightning_text.text.tokenizer import _ANY_WORD, _ASCII_WORD, Tokenizer


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Jones didn't pay $3.50. It's fine!", ["Dr . Jones did n't pay $ 3.50 .", "It 's fine !"]),
        ("it 's what they do n't say", ["it 's what they do n't say"]),
        ("I don’t like cafe\u0301s", ["I do n't like cafés"]),
        ("One<br /><br />Two", ["One", "Two"]),
        ("今天很好。iPhone手机2部", ["今 天 很 好 。", "iPhone 手 机 2 部"]),
        ("नमस्ते दुनिया 👍🏽", ["नमस्ते दुनिया 👍🏽"]),
        ("no\u00a0break\x85here\x00too", ["no break here too"]),
        (" \n ", []),
    ],
)
def test_words_and_sentences(text, sentences):
    assert Tokenizer()(text) == ([sentence.split() for sentence in sentences], False)


def test_characters_keep_word_boundaries():
    assert Tokenizer("char")("a  b很")[0] == [["a", "▁", "b", "很"]]


def test_only_longer_texts_count_as_cut():
    assert Tokenizer(max_length=3)("Go on. Now") == ([["Go", "on", "."]], True)
    assert Tokenizer(max_length=3)("Go on.") == ([["Go", "on", "."]], False)
    sentences, cut = Tokenizer(max_length=10)("word " * 1_000_000)
    assert (sum(map(len, sentences)), cut) == (10, True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ant'sSN 1.,-_`\n\r", max_size=20))
def test_the_ascii_shortcut_gives_the_same_tokens(text):
    assert _ASCII_WORD.findall(text) == _ANY_WORD.findall(text)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text(max_size=30), st.sampled_from(["word", "char"]))
def test_no_token_is_empty_or_holds_a_line_break(text, kind):
    tokens = [token for sentence in Tokenizer(kind)(text)[0] for token in sentence]
    assert [token for token in tokens if not token or "\n" in token] == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text("ant'sN 1.,-\n好。é", max_size=30), max_size=4), st.sampled_from(["word", "char"]))
def test_numbering_by_runs_gives_the_tokenizers_tokens(texts, kind):
    indexer = Indexer(tokenizer := Tokenizer(kind, max_length=6))
    tokens, expected = indexer(texts), [sentence for text in texts for sentence in tokenizer(text)[0] or [[""]]]
    assert [indexer.spellings[form] for form in tokens.forms] == [token for row in expected for token in row]
    assert tokens.sentence_sizes.tolist() == list(map(len, expected))


def test_the_word_hash_is_fnv_1a_with_signed_bytes():
    assert fnv1a(b"foobar") == 0xBF9CF968
    assert fnv1a(b"\xe9") == (2166136261 ^ 0xFFFFFFE9) * 16777619 % 2**32
