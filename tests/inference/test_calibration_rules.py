"""The statistics of calibration, on scores whose truth is known."""

import numpy as np
import pytest
from scipy import special, stats

from lightning_text.errors import UserError
from lightning_text.inference.calibrate import rules
from lightning_text.inference.calibrate.familiarity import fit_weights
from lightning_text.inference.calibrate.thresholds import Promise
from lightning_text.training.answering import Share

FALLING = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4])
ALL = np.ones(6, dtype=bool)


@pytest.mark.parametrize("temperature", [0.25, 3.0])
def test_the_true_temperature_is_found(temperature):
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, (5000, 5))
    labels = (true + rng.gumbel(size=true.shape)).argmax(1)
    assert rules.fit_temperature(true * temperature, labels) == pytest.approx(temperature, rel=0.05)
    marks = rng.random(true.shape) < special.expit(true)
    found, biases = rules.fit_platt((true + 1.5) * temperature, marks)
    assert (found, *biases) == pytest.approx((temperature, *[-1.5] * 5), rel=0.05)


def test_biases_are_fitted_only_where_the_rows_show_them():
    rng, trend = np.random.default_rng(0), np.array([[2.0, 1, 0, -1, -2]])
    true = rng.normal(0, 2, (5000, 5))
    labels = (true + rng.gumbel(size=true.shape)).argmax(1)
    for error in (np.zeros(5), trend[0] / 2, np.array([1.0, -1, 0, -1, 1])):
        temperature, biases = rules.fit_temperature_and_biases(2 * (true + error), labels, trend, skewed=False)
        assert (temperature, *biases) == pytest.approx((2, *-error), abs=0.15)
        assert biases.any() == error.any()


def test_each_labels_own_weight_is_undone():
    rng, weights = np.random.default_rng(0), np.array([0.0, 1, 3])
    true = rng.normal(-1, 2, (5000, 3))
    temperature, biases = rules.fit_platt(true + weights, rng.random(true.shape) < special.expit(true), weights)
    assert (temperature, *biases) == pytest.approx((1, *-weights), abs=0.15)


def test_a_few_rows_with_no_mistake_do_not_give_certainty():
    temperature = rules.fit_temperature(np.array([[1.0, 0.0]] * 8), np.zeros(8, dtype=int))
    assert special.expit(1 / temperature) == pytest.approx(0.95, abs=1e-4)


@pytest.mark.parametrize("hits", [0, 1, 17, 20])
def test_intervals_are_scipys_exact_ones(hits):
    assert Share(hits, 20).interval == pytest.approx(tuple(stats.binomtest(hits, 20).proportion_ci()))


def test_no_rows_say_nothing():
    assert Share(0, 0).interval == (0, 1)


def test_a_threshold_never_parts_equal_values():
    values = np.array([0.9, 0.5, 0.5, 0.1])
    assert [rules.letting_through(values, rows) for rows in (1, 2, 3, 4, 5)] == pytest.approx([0.7, 0.3, 0.3, 0, 0])
    assert rules.for_precision(values, np.array([1, 1, 0, 0]), 0.9) == (pytest.approx(0.7), False)


def test_a_precision_keeps_the_most_right_answers_and_no_needless_wrong_one():
    assert rules.for_precision(FALLING, np.array([1, 1, 0, 1, 0, 0]), 0.5) == (pytest.approx(0.55), False)
    assert rules.for_precision(FALLING, np.array([0, 1, 0, 1, 0, 0]), 0.6) is None


@pytest.mark.parametrize(("precision", "rows"), [(0.9, 36), (0.95, 72), (0.99, 368)])
def test_the_rows_that_a_promise_takes(precision, rows):
    assert rules.rows_for_precision(precision) == rows
    cuts = (rules.for_precision(np.linspace(0.5, 1, n), np.ones(n), precision) for n in (rows - 1, rows))
    assert [cut.supported for cut in cuts] == [False, True]


def test_a_supported_precision_holds_on_new_rows():
    """With probabilities that are true and uniform on [0.5, 1], those above t are right (1 + t) / 2 of the time."""
    rng, precisions = np.random.default_rng(0), []
    for _ in range(200):
        values = rng.uniform(0.5, 1, 600)
        if (cut := rules.for_precision(values, rng.random(600) < values, 0.85)).supported:
            precisions.append((1 + cut.threshold) / 2)
    assert len(precisions) > 180 and np.mean(np.array(precisions) >= 0.85) >= 0.95
    assert np.median(precisions) < 0.9  # And not by declining nearly everything


def test_known_outsiders_place_the_threshold():
    outside = np.array([0.55, 0.45, 0.1])
    assert rules.separating(FALLING, ALL, outside, 0) == pytest.approx(0.575)
    assert rules.separating(FALLING, ALL, outside[2:], 0) == pytest.approx(0.25)
    assert rules.separating(FALLING, FALLING > 0.65, outside, 0) == pytest.approx(0.65)  # Mistakes cost nothing.


def test_many_outsiders_move_the_weights_and_one_hardly_does():
    rng, usual = np.random.default_rng(0), np.array([8.0, 8.0])
    inside, outside = rng.normal(0.8, 0.1, (1000, 2)), rng.normal([0.8, 0.6], 0.1, (1000, 2))
    assert fit_weights(usual, inside, outside) == pytest.approx([0, 20], abs=2)
    assert fit_weights(usual, inside, outside[:1]) == pytest.approx(usual, abs=2)


@pytest.mark.parametrize(("coverage", "answered"), [(None, 95), (0.5, 95), (0.98, 98), (1, 100)])
def test_the_least_familiar_rows_are_declined_as_far_as_coverage_allows(coverage, answered):
    levels = np.arange(100.0)
    threshold = Promise(coverage=coverage).min_familiarity(levels, levels >= 0, None, False)
    assert (levels > threshold).sum() == answered and threshold > -1


def test_too_few_rows_are_said_to_be_too_few():
    for promise, threshold in ((Promise(precision=0.95), 0.65), (Promise(coverage=0.5), 0.65)):
        assert promise.min_probability(FALLING, FALLING > 0.65, ALL) == pytest.approx(threshold)
        (warning,) = promise.warnings
        assert "too small" in warning and ("as low as 0.29" if promise.precision else "as low as 0.12") in warning
    with pytest.raises(UserError, match=r"the best is 0\.833"):
        Promise(precision=0.9).min_probability(FALLING, FALLING < 0.85, ALL)


def test_each_label_gets_its_own_threshold_and_its_own_warning():
    scores = np.linspace(0.995, 0.005, 100)[:, None].repeat(3, 1)
    marks, familiar, names = np.arange(100)[:, None] < [60, 4, 0], np.ones(100, dtype=bool), ["many", "few", "none"]
    promise = Promise(precision=0.9)
    assert promise.label_thresholds(scores, marks, familiar, names, [0.3] * 3) == pytest.approx([0.4, 0.96, 0.9975])
    assert ["1 label: 'few'" in promise.warnings[0], "given: 'none'" in promise.warnings[1]] == [True, True]
    found = Promise(coverage=0.5).label_thresholds(scores, marks, familiar, names, [0.3] * 3)
    assert found == pytest.approx([0.7, 0.98, 0.3])
    # A true row that is declined anyway must not make the label be given to every other.
    found = Promise(coverage=1).label_thresholds(scores, marks, np.arange(100) != 1, names, [0.3] * 3)
    assert found == pytest.approx([0.4, 0.96, 0.3])
