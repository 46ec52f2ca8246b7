from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse, stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from lightning_text.experiments.leaderboard.scores import Correlations
from lightning_text.experiments.leaderboard.uncertainty import estimate, interval
from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.correlation import pearson, spearman
from lightning_text.tasks.regression import Regression

TASK = Regression(SimpleNamespace(scale={"mean": 10.0, "std": 2.0}))


def metrics(scores, labels):
    rows = np.arange(len(scores))
    return TASK.metrics(Evaluation(rows, np.array(scores), np.array(labels), rows))


@pytest.mark.parametrize("seed", range(5))
def test_metrics_equal_scipys_and_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 6, 40) * 0.8 + 1e6 * seed
    scores = np.round(labels * (-1) ** seed + rng.normal(0, 2, 40))
    assert metrics(scores, labels) == pytest.approx(
        {
            "spearman": stats.spearmanr(scores, labels)[0],
            "pearson": stats.pearsonr(scores, labels)[0],
            "rmse": root_mean_squared_error(labels, scores),
            "mae": mean_absolute_error(labels, scores),
        }
    )
    counts = rng.integers(0, 4, (40, 3))
    for ours, theirs in ((spearman, stats.spearmanr), (pearson, stats.pearsonr)):
        expected = [theirs(scores.repeat(column), labels.repeat(column))[0] for column in counts.T]
        np.testing.assert_allclose(ours(scores, labels, counts.astype(float)), expected)


def test_a_constant_or_a_single_row_correlates_with_nothing():
    assert metrics([0.1] * 3, [1.1, 0.1, -0.9]) == pytest.approx(
        {"spearman": 0, "pearson": 0, "rmse": (2 / 3) ** 0.5, "mae": 2 / 3}, abs=1e-12
    )
    assert metrics([1.0], [3.0]) == {"spearman": 0, "pearson": 0, "rmse": 2, "mae": 2}


def test_a_leaderboard_averages_folds_and_its_interval_may_be_negative():
    scores, noise = np.random.default_rng(0).normal(size=(2, 400))
    labels, folds = noise - scores / 2, np.arange(400) % 2
    run = Correlations("pearson", sparse.csr_array(np.stack([scores, labels + 9 * folds, folds])))
    assert run.value == pytest.approx(np.mean([stats.pearsonr(scores[f::2], labels[f::2])[0] for f in (0, 1)]))
    expected = stats.pearsonr(scores, labels).confidence_interval()
    assert interval(*estimate([[run]], resamples=400)) == pytest.approx(expected, abs=0.02)


def test_the_output_is_in_standard_deviations_and_rows_weigh_in_the_loss():
    logits, labels = torch.tensor([[0.0], [1.5]]), torch.tensor([12.0, 9.0])
    assert TASK.decode(TASK.scores(logits).numpy()) == [{"score": 10}, {"score": 13}]
    assert TASK.loss(logits, SimpleNamespace(labels=labels, weights=None)) == (1 + 4) / 4
    assert TASK.loss(logits, SimpleNamespace(labels=labels, weights=torch.tensor([1.5, 0.5]))) == (1.5 + 2) / 4
    assert TASK.targets(np.float32([3.8])) == [3.8]
