"""Correct pairs as a dataset."""

from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from lightning_text import UserError
from lightning_text.data import RetrievalDataModule, TextDataModule
from lightning_text.tasks.retrieval_metrics import ranks_of, search_metrics
from lightning_text.text.passages import passage_spans
from lightning_text.text.tokenizer import Tokenizer
from tests.search.help_centre import ARTICLES, pairs, write_csv, write_pairs
from tests.support import built


def test_pairs_alone_are_a_search_and_splits_go_by_question(tmp_path):
    rows = pairs()
    rows += [{"question": row["question"].upper() + "?", "answer": "Ask us."} for row in rows] + rows[:5]
    data = TextDataModule(write_csv(tmp_path / "pairs.csv", rows)).specialised()
    assert isinstance(data, RetrievalDataModule)
    assert sorted(data.corpus.collection.to_pylist()) == sorted([*ARTICLES, "Ask us."])
    questions = [set(table["group"].to_pylist()) for table in data.corpus.splits.values()]
    assert len(questions) == 3 and sum(map(len, questions)) == len({row["question"] for row in pairs()})
    assert all(len(table) == 2 * len(own) for table, own in zip(data.corpus.splits.values(), questions))


def test_the_collection_adds_answers_and_changes_the_fingerprint(tmp_path):
    more = write_csv(
        tmp_path / "more.csv", [{"title": "T", "body": text} for text in ("New.", "", ARTICLES[0].upper())]
    )
    alone, joined = (TextDataModule(write_pairs(tmp_path), collection=each).corpus for each in (None, more))
    assert set(joined.collection.to_pylist()) - set(alone.collection.to_pylist()) == {"New."}
    assert joined.splits == alone.splits and joined.fingerprint != alone.fingerprint
    write_csv(tmp_path / "more.csv", [{"body": "Newer."}])
    assert "Newer." in TextDataModule(str(tmp_path / "pairs.csv"), collection=more).corpus.collection.to_pylist()


@pytest.mark.parametrize(
    ("extra", "task", "correct"),
    [
        ({"category": ["a", "b"]}, "retrieval", 40),
        ({"label": [1, 1]}, None, 40),
        ({"label": [1, 0]}, "retrieval", 20),
        ({"published": [1, 0]}, "retrieval", 40),
    ],
)
def test_only_a_column_that_marks_wrong_answers_is_a_label(tmp_path, extra, task, correct):
    ((name, values),) = extra.items()
    rows = [{"question": f"q{n // 2}", "answer": f"a{n}", name: values[n % 2]} for n in range(40)]
    corpus = TextDataModule(write_csv(tmp_path / "faq.csv", rows), task=task).corpus
    assert (corpus.task, len(corpus.collection), sum(map(len, corpus.splits.values()))) == ("retrieval", 40, correct)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("answer\n", {}, "has no answers"),
        ("a,b\n1,2\n3,4\n", {"collection": "absent.csv"}, "is not a file"),
        ("answer\nx\n", {"task": "nli"}, "Remove it, or --data.task nli"),
    ],
)
def test_a_bad_collection_is_refused(tmp_path, content, options, message):
    (tmp_path / "more.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        _ = TextDataModule(write_pairs(tmp_path), **{"collection": str(tmp_path / "more.csv")} | options).corpus


def test_one_answer_is_no_collection(tmp_path):
    with pytest.raises(UserError, match="only one answer"):
        _ = TextDataModule(write_csv(tmp_path / "one.csv", [row | {"answer": "Yes"} for row in pairs()])).corpus


@pytest.mark.parametrize("source", ["question", "all"])
def test_another_correct_answer_is_never_a_wrong_one(tmp_path, source):
    # BM25 finds the second answer of each question first, as it repeats the question.
    rows = [*pairs()[::9], *({"question": row["question"], "answer": f"{row['question']} so"} for row in pairs()[::9])]
    correct = {(row["question"], row["answer"]) for row in rows}
    options = {"dataset": write_csv(tmp_path / "two.csv", rows), "batch_size": 64}
    model, data, _ = built("qa_cnn", "retrieval", tmp_path, options, negative_source=source, negatives=3)
    train = data.split("train")
    whole = train.batch(np.arange(len(train)))
    assert [pair in correct for pair in zip(whole.text.strings(), whole.pair.strings())] == (train.labels == 1).tolist()

    data.trainer = type(
        "Trainer", (), {"lightning_module": model, "global_rank": 0, "world_size": 1, "current_epoch": 0}
    )
    batch = next(iter(data.train_dataloader()))
    questions, answers, own = batch.text.strings(), batch.pair.strings(), np.cumsum(batch.contests) - batch.contests
    assert [pair in correct for pair in zip(questions, answers)] == (batch.labels == 1).tolist()
    expected = [
        [(questions[row], answer) in correct and place != row for place, answer in enumerate(answers)] for row in own
    ]
    assert batch.also_correct.tolist() == expected and batch.also_correct.any()


def test_a_long_answer_is_trained_on_by_its_best_passage(tmp_path):
    filler = "Nothing of note is here. " * 30
    rows = [{"question": f"where is thing{n}", "answer": f"{filler}The thing{n} is there. {filler}"} for n in range(20)]
    train = TextDataModule(write_csv(tmp_path / "long.csv", rows), max_length=40).split("train")
    batch = train.batch(np.flatnonzero(train.labels))
    assert all(q.split()[-1] in a and len(a) < 200 for q, a in zip(batch.text.strings(), batch.pair.strings()))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["word ", "A. ", "x" * 40, "猫", "。", "\n", "3.5", "привет ", "   "]), max_size=120),
    st.integers(1, 40),
)
def test_passages_cover_a_text_and_each_is_read_whole(parts, max_length):
    text = "".join(parts)
    for tokenizer in (Tokenizer("word", max_length, 3), Tokenizer("char", max_length, 3)):
        spans = passage_spans(text, tokenizer)
        assert spans[0][0] == 0 and spans[-1][1] == len(text)
        assert all(a < c <= b for (a, b), (c, _) in pairwise(spans))
        assert not any(tokenizer(text[start:end].strip())[1] for start, end in spans)


def test_tied_answers_count_as_the_mean_over_their_orders():
    scores = np.array([3.0] * 8 + [2.0] * 4 + [1.0] * 2)
    for correct in ([9, 11, 13], [0], [12]):
        found = search_metrics(*ranks_of(scores, np.array(correct)), np.zeros(len(correct)))[0]
        block = np.flatnonzero(scores == scores[correct[0]])
        orders = permutations(block) if len(block) < 8 else (np.roll(block, n) for n in range(8))
        firsts = np.array([1 + block[0] + np.isin(order, correct).argmax() for order in orders])
        ndcg = ndcg_score([np.isin(np.arange(14), correct)], [scores], k=10)
        np.testing.assert_allclose(found, [np.mean(1 / firsts), np.mean(firsts == 1), np.mean(firsts <= 10), ndcg])
