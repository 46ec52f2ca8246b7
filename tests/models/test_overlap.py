import math

import numpy as np
import pytest

from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import Overlap
from tests.support import WORDS, built, trainer


def score(model, question, answer):
    return model.scores(Split.from_strings(model.schema, [question], [answer]).batch(np.arange(1))).item()


def test_scores_equal_the_definition(tmp_path):
    model, _, batch = built("overlap", "qa", tmp_path)
    questions, answers = ([tuple(map(str.lower, row)) for row in text.tokens()] for text in batch.sides)
    texts = [*set(questions), *set(answers)]
    expected = [
        sum(math.log((len(texts) + 1) / (sum(word in text for text in texts) + 1)) for word in set(q) & set(a))
        for q, a in zip(questions, answers)
    ]
    assert any(expected)
    np.testing.assert_allclose(model.scores(batch), expected)


def test_unseen_words_match_only_themselves_and_count_once(tmp_path):
    model, _, _ = built("overlap", "qa", tmp_path)
    rarest = math.log(4 + 12 + 1)
    assert score(model, "xqz Xqz jjw", "vvk xqz xqz") == pytest.approx(rarest)
    assert score(model, "", "") == 0


def test_stop_words_can_be_left_out(tmp_path):
    kept, dropped = (built("overlap", "qa", tmp_path, keep_stop_words=keep)[0] for keep in (True, False))
    text = f"The {WORDS[0]}?"
    assert score(kept, text, text) > score(dropped, text, text) == score(kept, WORDS[0], text) > 0


def test_labelled_pairs_are_refused(tmp_path):
    with pytest.raises(UserError, match="only rank answers"):
        built("overlap", "nli", tmp_path)


@pytest.mark.slow
def test_the_known_score_on_trecqa(benchmarks):
    model = Overlap()
    (metrics,) = trainer().test(model, TextDataModule("trecqa_raw"), verbose=False)
    assert 0.72 <= metrics["test_map"] <= 0.74
