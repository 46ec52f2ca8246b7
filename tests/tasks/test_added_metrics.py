"""Metrics of torchmetrics, added by name, against scikit-learn's and scipy's."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from lightning_text.errors import UserError
from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.language_modelling import LanguageModelling
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.regression import Regression
from tests.tasks.test_classification import schema

ROWS = np.arange(200)
F2 = {"metric": "FBetaScore", "beta": 2.0, "average": "macro", "name": "f2"}


def regression():
    return Regression(SimpleNamespace(scale={"mean": 0.0, "std": 1.0}))


def measured(task, specs, scores, labels, groups=ROWS):
    task.add_metrics(specs)
    found = task.metrics(Evaluation(ROWS, scores.astype(np.float32), labels, groups))
    return [found[name] for name in task.added_metrics]


@pytest.mark.parametrize("classes", [2, 4])
def test_one_label_metrics_see_the_models_own_decisions(classes):
    random, rare = np.random.default_rng(0), schema([190] + [5] * (classes - 1))
    rare.imbalanced = True
    task, scores, labels = Classification(rare), random.dirichlet([1] * classes, 200), random.integers(0, classes, 200)
    given = task.decoder.class_ids(scores)
    assert (given != scores.argmax(1)).any()
    assert measured(task, ["matthews_corrcoef", "AUROC", F2], scores, labels) == pytest.approx(
        [
            sk.matthews_corrcoef(labels, given),
            sk.roc_auc_score(labels, scores[:, 1] if classes == 2 else scores, multi_class="ovr"),
            sk.fbeta_score(labels, given, beta=2, average="binary" if classes == 2 else "macro"),
        ],
        abs=1e-5,
    )


def test_several_labels_use_the_tuned_threshold_unless_one_is_given():
    random, task = np.random.default_rng(0), MultiLabel(schema([1] * 3, True))
    scores, labels = random.random((200, 3)), random.random((200, 3)) < 0.3
    task.threshold.fill_(0.8)
    specs = ["HammingDistance", {"metric": "HammingDistance", "threshold": 0.1, "name": "low"}, "AveragePrecision"]
    hamming = [sk.hamming_loss(labels, scores > threshold) for threshold in (0.8, 0.1)]
    expected = [*hamming, sk.average_precision_score(labels, scores)]
    assert measured(task, specs, scores, labels) == pytest.approx(expected, abs=1e-5)


def test_regression():
    scores, labels = np.random.default_rng(0).random((2, 200))
    expected = [sk.r2_score(labels, scores), stats.kendalltau(scores, labels).statistic]
    found = measured(regression(), ["R2Score", "KendallRankCorrCoef"], scores, labels)
    assert found == pytest.approx(expected, abs=1e-5)
    assert math.isnan(*measured(regression(), ["KendallRankCorrCoef"], 0 * scores, labels))


def test_ranking_takes_negative_scores_and_gains_nothing_from_row_order():
    task, labels, groups = Ranking(Classification(schema([1, 1])), 0.5), (ROWS % 4 == 0).astype(int), ROWS // 4
    scores = np.random.default_rng(0).random(200) - 5
    expected = sk.ndcg_score(labels.reshape(-1, 4), scores.reshape(-1, 4), k=2)
    specs = [{"metric": "RetrievalNormalizedDCG", "top_k": 2}, "RetrievalMRR"]
    mrr = task.metrics(Evaluation(ROWS, scores, labels, groups))["mrr"]
    assert measured(task, specs, scores, labels, groups) == pytest.approx([expected, mrr], abs=1e-5)
    assert measured(task, specs, 0 * scores, labels, groups)[1] == pytest.approx(25 / 48, abs=0.15)  # Chance


@pytest.mark.parametrize(
    ("name", "lower"), [("AUROC", False), ("Specificity", False), ("HammingDistance", True), ("EER", True)]
)
def test_directions(name, lower):
    task = Classification(schema([1, 1]))
    assert task.choose_monitor(f"val_{name}") == name and task.lower_is_better(name) == lower


@pytest.mark.parametrize(
    ("task", "specs", "message"),
    [
        (None, ["AUROCC"], "Did you mean AUROC"),
        (None, ["FBetaScore", {"metric": "FBetaScore", "beta": 2.0}], "called FBetaScore already"),
        (None, ["accuracy"], "called accuracy already"),
        (None, ["ConfusionMatrix"], "several numbers"),
        (None, [{"metric": "AUROC", "colour": 1}], "colour"),
        (None, [{"beta": 2.0}], "Write a name"),
        (None, [{"metric": "AUROC", "name": "a,b"}], "only letters"),
        (None, ["RetrievalMAP"], "a retrieval metric"),
        (None, ["MeanSquaredError"], "a regression metric"),
        (None, ["BinaryAUROC"], "does not fit"),
        (regression, ["BinaryAccuracy"], "a classification metric"),
        (LanguageModelling, ["AUROC"], "has neither"),
    ],
)
def test_a_metric_that_cannot_work_is_refused_at_once(task, specs, message):
    with pytest.raises(UserError, match=message):
        (task() if task else Classification(schema([1, 1, 1]))).add_metrics(specs)
