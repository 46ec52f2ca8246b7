import math

import numpy as np

from lightning_text.text.bm25 import BM25Matrix, words_of

PASSAGES = ["The cat sat.", "A dog and a cat; the CAT ran!", "???", "Dogs bark", "猫がいる"]


def plain_bm25(question, passage):
    documents, words = [words_of(each) or [""] for each in PASSAGES], words_of(passage)
    length = len(words) / np.mean([len(each) for each in documents])
    total = 0
    for word in words_of(question):
        found = sum(word in each for each in documents)
        idf = math.log(1 + (len(documents) - found + 0.5) / (found + 0.5))
        total += idf * words.count(word) / (words.count(word) + 1.5 * (0.25 + 0.75 * length))
    return total


def test_the_scores_are_those_of_the_formula():
    matrix = BM25Matrix.of(PASSAGES)
    for question in ("the cat?", "DOG bark", "猫", "unheard of", "?"):
        expected = [plain_bm25(question, passage) for passage in PASSAGES]
        np.testing.assert_allclose(matrix.scores(question), expected, rtol=1e-5)
    assert matrix.scores("猫").argmax() == 4
