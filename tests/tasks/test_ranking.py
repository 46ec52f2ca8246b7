import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from lightning_text.tasks.ranking_metrics import ranking_metrics
from tests.support import built


def one_question(scores, labels):
    return ranking_metrics(np.array(scores, dtype=float), np.array(labels), np.zeros(len(labels), dtype=int))


def in_order(labels):
    ranks = np.flatnonzero(labels) + 1
    return [(np.arange(1, len(ranks) + 1) / ranks).mean(), 1 / ranks[0], labels[0]] if len(ranks) else [0, 0, 0]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(-1, 1), st.integers(0, 1)), min_size=1, max_size=6))
def test_ties_score_the_mean_over_every_order(rows):
    orders = (sorted(order, key=lambda row: -row[0]) for order in itertools.permutations(rows))
    expected = np.mean([in_order([label for _, label in order]) for order in orders], axis=0)
    assert list(one_question(*zip(*rows)).values()) == pytest.approx(expected)


def test_negative_scores_count():
    assert one_question([-0.1, -0.2, -0.3], [1, 0, 0]) == {"map": 1, "mrr": 1, "p_at_1": 1}


def test_a_constant_scorer_gets_chance():
    assert one_question([0, 0, 0, 0], [1, 0, 0, 0])["p_at_1"] == 0.25


def test_equals_scikit_learn_however_the_rows_are_mixed():
    rng = np.random.default_rng(0)
    scores, labels, groups = rng.normal(size=400), rng.integers(0, 2, 400), rng.integers(0, 9, 400)
    expected = np.mean([average_precision_score(labels[groups == g], scores[groups == g]) for g in range(9)])
    assert ranking_metrics(scores, labels, groups)["map"] == pytest.approx(expected)
    assert ranking_metrics(scores - 100, labels, groups) == ranking_metrics(scores, labels, groups)


def test_wikiqas_own_run_file_gets_its_published_scores(benchmarks):
    def rows(name):
        return [line.split() for line in (benchmarks / "wikiqa" / name).read_text().splitlines()]

    scores = {(row[0], row[2]): float(row[4]) for row in rows("emnlp-table/WikiQA.CNN.test.rank")}
    judged = [(scores[row[0], row[2]], int(row[3]), int(row[0])) for row in rows("WikiQA-test-filtered.ref")]
    metrics = ranking_metrics(*map(np.array, zip(*judged)))
    assert (round(metrics["map"], 4), round(metrics["mrr"], 4)) == (0.6190, 0.6281)


def test_the_hinge_sets_each_wrong_answer_against_its_correct_one(tmp_path):
    model, _, batch = built("ap_cnn", "qa", tmp_path)
    batch = batch.select(np.arange(5))
    batch.contests = np.array([3, 2])
    scores = torch.tensor([0.9, 0.1, 0.6, 0.2, 0.4])
    assert model.task.loss(scores, batch).item() == pytest.approx((0 + 0.2 + 0.7) / 3)
    hardest = model.task.hardest(scores, batch)
    assert (hardest.rows.tolist(), hardest.contests.tolist()) == ([0, 2, 3, 4], [2, 2])
