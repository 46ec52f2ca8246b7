import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from lightning_text.text.characters import Characters
from lightning_text.text.indexer import Indexer
from lightning_text.text.tfidf import Vectorizer
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.tokens import TokenizedTexts
from lightning_text.text.vocabulary import Vocabulary
from lightning_text.text.word_counts import Statistics

SPELLED = {
    "Good, GOOD food": " good , good food ",
    "": "",
    "อาหารแย่ok很好": " อาหารแย่ ok 很好 ",
    "好 SIKICI sıkıcı": " 好 sikici sikici ",
    "a": " a ",
}


def tokenized(texts):
    indexer = Indexer(Tokenizer(version=2))
    tokens = indexer(texts)
    lexicon = Vocabulary([""], np.zeros(1), lowercase=True, version=2).lexicon(indexer.spellings)
    return TokenizedTexts(lexicon, *tokens[:4], list)


@pytest.mark.parametrize("longest", [1, 3, 5])
def test_vectors_equal_scikit_learns(longest):
    def runs(text):
        found = (text[start : start + n] for n in range(1, longest + 1) for start in range(len(text) - n + 1))
        return [run for run in found if run != " "]

    text, characters = tokenized(SPELLED), Characters(longest, 1000)
    vectorizer = Vectorizer({"text characters": Statistics.gather([text], characters) | characters._asdict()}, True)
    values, columns, starts = vectorizer(text)
    found = np.zeros((len(text), vectorizer.width))
    found[np.repeat(np.arange(len(text)), np.diff(starts)), columns] = values
    expected = TfidfVectorizer(analyzer=runs, sublinear_tf=True).fit_transform(SPELLED.values()).toarray()
    assert found.shape == expected.shape
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)  # The columns' order differs.


def test_only_the_start_of_each_text_is_read():
    long, short = tokenized(["one two three four", "five six seven"]), tokenized(["one two", "five six"])
    np.testing.assert_array_equal(Characters(3, 6).find(long)[:2], Characters(3, 1000).find(short)[:2])


def test_a_run_belongs_to_the_tokens_whose_letters_it_has():
    _, _, firsts, lasts = Characters(3, 1000).find(tokenized(["a b"]))
    # "a", "b"; " a", "a ", " b", "b "; " a ", "a b", " b "
    assert (firsts.tolist(), lasts.tolist()) == ([0, 1, 0, 0, 1, 1, 0, 0, 1], [0, 1, 0, 0, 1, 1, 0, 1, 1])


def test_empty_texts_have_no_runs():
    assert len(Characters(5, 1000).find(tokenized(["", " "]))[0]) == 0
