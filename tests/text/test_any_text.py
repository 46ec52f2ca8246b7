"""Any string tokenises, in time that grows only as the text does."""

import sys
import unicodedata

import pytest
import regex
import sentencex
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_text.data.bulk_indexer import BulkIndexer
from lightning_text.text import sentences, tokenizer
from lightning_text.text.indexer import Indexer
from lightning_text.text.sentences import MOST_MARKS, split_sentences
from lightning_text.text.tokenizer import NEWEST_VERSION, Tokenizer

VERSIONS = range(1, NEWEST_VERSION + 1)
EVERY_CHARACTER = list(map(chr, range(sys.maxunicode + 1)))
SPACES = [space for space in EVERY_CHARACTER if space.isspace()]
PIECES = [*"AB.!?…,/'\"`()[«「。", "Dr", "The ", "n't", "ss", "\n1. ", "<br>", "🇩", "👍", "🏽", "\u200d", "\u0301"]
ANY_TEXT = st.lists(
    st.sampled_from(PIECES) | st.sampled_from(SPACES) | st.characters(exclude_categories=()), max_size=25
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ANY_TEXT, st.sampled_from(["word", "char"]), st.sampled_from(VERSIONS))
def test_any_string_gives_tokens_that_can_be_stored(text, kind, version):
    reader = Tokenizer(kind, version=version)
    tokens = [token for sentence in reader(text)[0] for token in sentence]
    assert all(token.encode() and "\n" not in token for token in tokens)
    if kind == "word":
        plain, bulk = Indexer(reader), BulkIndexer(reader)
        assert plain([text]).forms.tolist() == bulk([text]).forms.tolist() and plain.spellings == bulk.spellings


@pytest.mark.slow
def test_every_character_may_stand_between_an_initial_and_its_full_stop():
    assigned = [each for each in EVERY_CHARACTER if unicodedata.category(each) not in ("Cn", "Co")]
    for start in range(0, len(assigned), 100):
        text = tokenizer.clean("".join(f"Plan B{each}. It " for each in assigned[start : start + 100]), NEWEST_VERSION)
        assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize("version", VERSIONS)
def test_any_space_before_a_full_stop_reads_as_an_ordinary_one(version, capfd):
    expected = [["I", "chose", "plan", "B", "."], ["It", "failed", "."]]
    for space in (space for space in SPACES if not space.isascii()):
        for gap in (space, f" {space}", space * 2):
            assert Tokenizer(version=version)(f"I chose plan B{gap}. It failed.") == (expected, False)
    assert capfd.readouterr().err == ""  # A panic prints the text, even if it is caught.


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("sßſtﬅiİ\u0307n'N é🇩🇪\u0600\u200d\u0301好", max_size=12))
def test_the_quick_pattern_finds_the_words_that_stored_models_were_trained_on(text):
    plain = tokenizer._WORD.format(w=r"[\w--[\p{Han}\p{Hiragana}]]", other=r"\X(?<!\s)")
    assert tokenizer._ANY_WORD.findall(text) == regex.findall(plain, text, regex.I | regex.V1)


@pytest.mark.parametrize(
    ("text", "count"),
    [("yé" + "s" * 200, 1), ("i\u0307" * 100, 1), ("é" + "ffi" * 100, 1), ("🇩🇪" * 50_000, 50_000)],
    ids=["ss", "dotted i", "ffi", "flags"],
)
def test_repeats_do_not_make_the_pattern_backtrack(text, count):
    """The limit is there to end a failure, which takes from many seconds to years."""
    assert len(tokenizer._ANY_WORD.findall(text, timeout=5)) == count


@pytest.mark.parametrize("unit", ["' ", "好。", "A!", "„a", "`` "])
def test_the_splitter_gets_a_bounded_number_of_marks_at_once(unit, monkeypatch):
    parts = []
    monkeypatch.setattr(sentences.sentencex, "segment", lambda _, part: parts.append(part) or [part])
    assert "".join(split_sentences(unit * 50_000)) == unit * 50_000
    assert max(part.count(unit) for part in parts) <= MOST_MARKS + 100


def test_long_prose_is_split_as_the_library_splits_it():
    paragraph = 'He said, "It is late. Go home." Then Dr. Jones left (at 5 p.m. or so), and the dogs barked. ' * 200
    for text in (paragraph, "\n\n".join([paragraph] * 8)):
        found, expected = split_sentences(text), sentencex.segment("en", text)
        assert list(filter(str.strip, found)) == list(filter(str.strip, expected))


def test_a_letter_keeps_a_bounded_number_of_accents():
    assert tokenizer.clean("x" + "\u0301\u0316" * 50_000 + " y") == "x" + "\u0316" * 500 + "\u0301" * 500 + " y"
