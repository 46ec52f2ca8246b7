import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer as PieceTokenizer
from tokenizers.models import BPE

from lightning_text.data.split import Split
from lightning_text.text.feeds import Rows
from lightning_text.text.feeds.pieces import WordPieces
from lightning_text.text.schema import TextSchema
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.vocabulary import Vocabulary

PIECES = [*"aB1 .,'-\t\n\x1c\u00a0\u0301é好กั", "n't", "'s", "Dog. ", "<br>", "x" * 120]
TEXT = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize("tokenizer", [Tokenizer("word", 6, 1), Tokenizer("word", 6, 2), Tokenizer("char", 9, 2)])
@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=3))
def test_a_bundle_reads_texts_as_a_run_does(tokenizer, examples):
    vocabulary = Vocabulary(["", "a", "dog", "."], np.arange(4), lowercase=True)
    schema = TextSchema("", "", "nli", False, [], [], [], 0, {}, tokenizer, vocabulary)
    split, (rows, truncated) = (read(schema, *zip(*examples)) for read in (Split.from_strings, Rows.read))
    assert np.flatnonzero(truncated).tolist() == split.truncated.tolist()
    last = np.array([len(examples) - 1])
    for own, part, expected in zip(rows.sides, rows.select(last).sides, split.columns.values()):
        for found, wanted in ((own, expected), (part, expected.select(last))):
            assert found.tokens() == wanted.tokens()
            assert found.sentence_sizes.tolist() == wanted.sentence_sizes.tolist()
            assert found.sentence_counts.tolist() == wanted.sentence_counts.tolist()
            assert found.lexicon.ids[found.forms].tolist() == wanted.lexicon.ids[wanted.forms].tolist()
            assert found.lexicon.keys[found.forms].tolist() == wanted.lexicon.keys[wanted.forms].tolist()


@pytest.mark.parametrize("read", [Split.from_strings, Rows.read])
@pytest.mark.parametrize(("version", "ids"), [(2, [0, 1, 2, 3]), (3, [0, 2])])
def test_word_pieces_follow_the_version_on_skin_tones_and_variation_selectors(read, version, ids):
    text = "👍🏽❤\ufe0f"
    feed = WordPieces(PieceTokenizer(BPE({piece: n for n, piece in enumerate(text)}, [])).to_str(), 10, 0)
    vocabulary = Vocabulary([""], np.arange(1), lowercase=True, version=version)
    schema = TextSchema("", "", "classification", False, [], [], [], 0, {}, Tokenizer(version=version), vocabulary)
    found = read(schema, [text])
    batch = found.batch(np.arange(1)) if isinstance(found, Split) else found[0]
    assert feed(batch.text)[0].tolist() == [ids]
