"""The statistics, by simulation: models whose true accuracy is known, on fresh seeds and test sets each time."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

from lightning_text.experiments.leaderboard.scores import Scores
from lightning_text.experiments.leaderboard.uncertainty import against_best, estimate, holm, interval

RESAMPLES = 200


def simulate(random, accuracies, seeds, seed_spread, examples=300):
    """Examples are hard for all models, for one model, or for one run; and some seeds train better than others."""
    hardness, models = random.normal(size=examples), []
    for accuracy in accuracies:
        skill = ndtri(accuracy) * np.sqrt(1 + 0.5**2 + 0.5**2 + seed_spread**2)  # So that the mean is `accuracy`
        margin = skill - hardness + 0.5 * random.normal(size=examples) + 0.5 * random.normal(size=(seeds, examples))
        right = margin + seed_spread * random.normal(size=(seeds, 1)) > 0
        models.append([Scores.averaging(run) for run in right])
    return estimate(models, resamples=RESAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("accuracy", "seeds", "seed_spread"), [(0.8, 3, 0), (0.8, 3, 0.15), (0.8, 3, 0.4), (0.8, 5, 0.15), (0.98, 3, 0.1)]
)
def test_intervals_cover_the_truth_about_95_percent_of_the_time(accuracy, seeds, seed_spread):
    random = np.random.default_rng(1)
    intervals = [interval(*simulate(random, [accuracy], seeds, seed_spread)) for _ in range(600)]
    coverage = np.mean([low <= accuracy <= high for low, high in intervals])
    print(f"coverage {coverage:.3f}")
    assert 0.925 <= coverage <= 0.985


@pytest.mark.slow
@pytest.mark.parametrize(("models", "seed_spread"), [(2, 0), (2, 0.15), (6, 0), (6, 0.15)])
def test_identical_models_give_about_5_percent_false_winners(models, seed_spread):
    random = np.random.default_rng(2)
    rate = np.mean([min(against_best(simulate(random, [0.8] * models, 3, seed_spread))) < 0.05 for _ in range(500)])
    print(f"false winners {rate:.3f}")
    assert 0.01 <= rate <= 0.07


def test_a_real_gap_is_found():
    random = np.random.default_rng(3)
    p_values = np.array([against_best(simulate(random, [0.9, 0.9, 0.78], 3, 0.05)) for _ in range(40)])
    assert (p_values[:, 2] < 0.05).mean() >= 0.9


def test_pairing_finds_a_gap_that_the_intervals_hide():
    worse = np.arange(400) < 280
    better = np.arange(400) < 292
    a, b = estimate([[Scores.averaging(better)] * 3, [Scores.averaging(worse)] * 3])
    assert interval(a)[0] < b.mean
    assert against_best([a, b])[1] < 0.005


@pytest.mark.parametrize("right", [0, 37, 50])
def test_one_seed_gives_wilsons_interval(right):
    (model,) = estimate([[Scores.averaging(np.arange(50) < right)]])
    assert interval(model) == pytest.approx(stats.binomtest(right, 50).proportion_ci(method="wilson"), abs=0.005)


def test_seeds_that_differ_widen_the_interval_to_students():
    accuracies = np.array([0.4, 0.5, 0.6])
    (model,) = estimate([[Scores.averaging(np.arange(5000) < 5000 * value) for value in accuracies]], resamples=300)
    low, high = interval(model)
    half = stats.t.ppf(0.975, 2) * stats.sem(accuracies)
    assert 0.85 * half < (high - low) / 2 < half  # Wilson's shape draws a very wide interval in a little.


def test_a_model_with_one_seed_is_as_unsteady_as_the_others():
    def runs(*accuracies):
        return [Scores.averaging(ndtr(np.linspace(-3, 3, 2000)) < value) for value in accuracies]

    steady, unsteady = (estimate([runs(0.9), rival], resamples=300) for rival in (runs(0.8, 0.8), runs(0.7, 0.8, 0.88)))
    assert against_best(steady)[1] < 0.001
    assert against_best(unsteady)[1] > 0.05


def test_equal_predictions_are_tied():
    run = Scores.averaging(np.arange(10) < 7)
    assert against_best(estimate([[run, run], [run]])) == [1, 1]


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
