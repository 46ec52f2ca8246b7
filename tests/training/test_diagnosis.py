"""A run that finishes without learning says so."""

import json
from dataclasses import replace

import numpy as np
import pytest

from lightning_text.tasks.base import Evaluation
from lightning_text.tasks.classification import Classification
from lightning_text.training.diagnosis import diagnose
from tests.support import built


def warnings(tmp_path, kind, guess, history=()):
    model, _, batch = built("fasttext", kind, tmp_path, buckets=10)
    labels = batch.labels.numpy()
    truth = np.eye(3)[labels] if kind == "classification" else labels.astype(float)
    val = Evaluation(batch.rows, guess(truth), labels, batch.groups)
    val.metrics = model.task.metrics(val)
    return diagnose(model, val, history, model.task.metric_names[0])


@pytest.mark.parametrize("kind", ["classification", "multilabel", "qa"])
def test_a_constant_is_noticed_and_a_right_answer_is_not(tmp_path, kind):
    assert warnings(tmp_path, kind, lambda truth: truth) == []
    constant = warnings(tmp_path, kind, lambda truth: np.broadcast_to(truth[0], truth.shape))
    assert "is no better than" in constant[0]


def test_a_class_that_is_never_predicted_is_named(tmp_path):
    (warning,) = warnings(tmp_path, "classification", lambda truth: truth * [1, 1, 0])
    assert "never predicts 1 of the 3 classes in validation: 'red'" in warning


@pytest.mark.parametrize(("rows", "missed", "named"), [(3, 1, 0), (5, 1, 1), (3, 8, 8)])
def test_among_many_small_classes_a_few_are_never_predicted_by_chance(tmp_path, rows, missed, named):
    model, *_ = built("fasttext", "classification", tmp_path, buckets=10)
    task = Classification(replace(model.schema, labels=[f"c{each}" for each in range(150)], label_counts=[9] * 150))
    labels = np.arange(150).repeat(rows)
    val = Evaluation(np.arange(len(labels)), np.eye(150)[labels.clip(missed)], labels, np.zeros_like(labels))
    assert task.never_predicted(val) == ([f"c{each}" for each in range(named)], 150)


@pytest.mark.parametrize(
    ("scores", "fast"), [([0.5, 0.7], True), ([0.7], False), ([0.5, 0.7, 0.705], False), ([0.8, 0.5, 0.7], False)]
)
def test_only_a_large_last_gain_asks_for_more_epochs(tmp_path, scores, fast):
    found = warnings(tmp_path, "classification", lambda truth: truth, [{"val_accuracy": score} for score in scores])
    assert ["--trainer.max_epochs" in warning for warning in found] == [True] * fast


@pytest.mark.slow
@pytest.mark.parametrize(("every", "remedy"), [(7, "--model.class_weights balanced"), (20, "rare: add rows of them")])
def test_a_rare_class_gets_a_warning_that_names_a_remedy(tmp_path, lt_run, every, remedy):
    rows = [f"same words {chr(0x4E00 + row)},{'rare' if row % every == 0 else 'usual'}" for row in range(400)]
    (tmp_path / "rare.csv").write_text("\n".join(["text,label", *rows]))
    arguments = ["--config=configs/tfidf.yaml", "--data.dataset", tmp_path / "rare.csv", "--wandb=false"]
    code, _, err = lt_run("fit", *arguments, "--run_dir", tmp_path / "run")
    stored = json.loads((tmp_path / "run/result.json").read_text())["warnings"]
    assert (code, len(stored)) == (0, 2)
    assert all(f"Warning: {warning}" in err and remedy in warning for warning in stored)
