"""A search claims only what its scored rows show."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from lightning_text.experiments.auto.evidence import caution
from lightning_text.experiments.leaderboard.scores import Scores
from lightning_text.experiments.leaderboard.uncertainty import estimate, lead
from lightning_text.training.diagnosis import warnings_of_folds

LABELS = ["a", "b", "c"]
METRICS = {"classification": "accuracy", "multilabel": "micro_f1", "qa": "map", "regression": "spearman"}


def predictions(kind, examples, skill):
    """A share `skill` of the answers is right. The others are drawn as the targets are."""
    rng = np.random.default_rng(0)
    key, draw = {
        "classification": ("label", lambda: str(rng.choice(LABELS, p=[0.5, 0.3, 0.2]))),
        "multilabel": ("labels", lambda: [label for label in LABELS if rng.random() < 0.6]),
        "regression": ("score", rng.normal),
        "qa": ("score", lambda: rng.permutation([1, 0, 0, 0]).tolist()),
    }[kind]
    for example in range(examples):
        target = draw()
        answer = target if rng.random() < skill else draw()
        if kind == "qa":
            yield from ({"group": example, "target": mark, key: score} for mark, score in zip(target, answer))
        else:
            yield {"target": target, key: answer}


def cautioned(folder, kind, records, metric=None, candidates=1):
    result = {"format": 2, "model": "m", "dataset": "d", "labels": LABELS, "multilabel": kind == "multilabel"}
    (folder / "result.json").write_text(json.dumps(result | {"val": {}, "test": {}, "scored_rows": {}, "report": {}}))
    (file := folder / "predictions.jsonl").write_text("\n".join(map(json.dumps, records)))
    survey = SimpleNamespace(kind=kind, commonest=["a"] * (kind in ("classification", "multilabel")))
    return caution([file], survey, metric or METRICS[kind], candidates)


@pytest.mark.parametrize("kind", METRICS)
def test_only_a_model_that_has_learnt_on_enough_rows_goes_without_a_caution(kind, tmp_path):
    assert cautioned(tmp_path, kind, predictions(kind, 200, 0.7)) is None
    assert cautioned(tmp_path, kind, predictions(kind, 200, 0)).startswith("No model is shown to beat")
    assert "too few rows to tell whether any model works: only 20 " in cautioned(
        tmp_path, kind, predictions(kind, 20, 1)
    )


def test_guessing_is_no_success_though_its_f1_beats_the_majority_label(tmp_path):
    records = list(predictions("classification", 500, 0))
    assert "beat always answering 'a'" in cautioned(tmp_path, "classification", records)
    assert "beat guessing" in cautioned(tmp_path, "classification", records, "macro_f1")


def test_copies_are_no_further_evidence(tmp_path):
    records = list(predictions("classification", 20, 1))
    records += [record | {"copy_of": position} for position, record in enumerate(records)] * 5
    assert "only 20 different rows" in cautioned(tmp_path, "classification", records)


def test_the_luckiest_of_many_candidates_needs_a_larger_lead(tmp_path):
    pairs = [("a", "a")] * 80 + [("a", "b")] * 20 + [("b", "b")] * 39 + [("b", "a")] * 61
    records = [{"target": target, "label": label} for target, label in pairs]
    assert cautioned(tmp_path, "classification", records) is None
    assert "is 0.595, against 0.500" in cautioned(tmp_path, "classification", records, candidates=30)


def test_models_that_agree_on_twenty_rows_are_not_shown_to_be_equal():
    same = [Scores.averaging(np.ones(20))]
    assert lead(*estimate([same, same], resamples=100)) == {"value": 0, "low": -0.15, "high": 0.15}


def test_the_warnings_of_folds_survive_though_their_figures_differ():
    weak = "Validation accuracy {} is no better than always giving the majority class, 'a' (0.500).".format
    never = "The model never predicts 1 of the 3 classes in validation: 'c'."
    results = [[weak(0.481), never], [], [weak(0.5)]]
    assert warnings_of_folds(results) == [
        f"In 2 of 3 folds, such as this one: {weak(0.481)}",
        f"In 1 of 3 folds, such as this one: {never}",
    ]
    assert warnings_of_folds(results[:1]) == [weak(0.481), never]
