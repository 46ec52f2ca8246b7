"""`lt-run calibrate`, from a run to a bundle and the server, and `test --out_of_scope_label`."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy import special

import lightning_text
from lightning_text import UserError, calibrate, load
from lightning_text.experiments.leaderboard.runs import read_runs
from lightning_text.runtime.server.app import create_app
from lightning_text.training.answering import Share
from tests.inference.intents import OFF_TOPIC, TOPICS, requests, tagged, trained, write_csv

pytestmark = pytest.mark.slow
CLEAR, MIXED = ([text for text, _ in requests(200, ambiguous, seed=1)] for ambiguous in (0, 1))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("intents"), requests(3000))


@pytest.fixture(scope="module")
def careful(run):
    return calibrate(run, run.folder.with_name("careful"), precision=0.95)


@pytest.fixture(scope="module")
def multilabel(tmp_path_factory):
    options = {"model.label_prior": True, "trainer.max_epochs": 8}
    return trained(tmp_path_factory.mktemp("tags"), tagged(2000), **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved_predictions(run):
    return pd.read_json(run.folder / "predictions.jsonl", lines=True)


def declined(model, texts):
    return np.mean([record["abstain"] for record in model.records(texts)])


def test_a_temperature_mends_the_probabilities_and_changes_nothing_else(run, lt_run, tmp_path):
    before = contents(run.folder)
    code, out, err = lt_run("calibrate", "--ckpt_path", run.folder, "--output", tmp_path / "new")
    assert code == 0 and contents(run.folder) == before, err
    printed, old, new = json.loads(out), load(run), load(tmp_path / "new")
    assert printed["test"]["calibration_error"] < 0.04 < 0.1 < run.result["test"]["calibration_error"]
    assert printed["test"]["accuracy"] == run.result["test"]["accuracy"]
    expected = special.softmax(np.log(old.predict_proba(MIXED)) / printed["calibration"]["temperature"], axis=1)
    np.testing.assert_allclose(new.predict_proba(MIXED), expected, atol=1e-5)
    assert list(new.records("a song")[0]) == ["label", "probabilities"]
    assert json.loads(lt_run("test", "--ckpt_path", tmp_path / "new")[1]) == pytest.approx(printed["test"], abs=1e-6)


def test_a_precision_is_kept_on_test_and_reported_with_its_interval(run, careful, lt_run):
    report, rows = json.loads((careful.folder / "calibration.json").read_text()), saved_predictions(careful)
    answered = rows[~rows.abstain]
    precision = Share(int((answered.label == answered.target).sum()), len(answered))
    assert report["test"] == {"precision": precision.to_plain(), "coverage": Share(len(answered), len(rows)).to_plain()}
    assert run.result["test"]["accuracy"] < 0.9 and precision.value > 0.95 and 0.7 < len(answered) / len(rows) < 0.85
    assert report["val"]["precision"]["interval"][0] >= 0.95 and not report["warnings"]
    assert rows.label.equals(saved_predictions(run).label)
    _, out, err = lt_run("test", "--ckpt_path", careful.folder)
    assert json.loads(out)["precision"] == precision.value and f"precision: {precision}" in err


@pytest.mark.parametrize("which", ["run", "careful"])
def test_saved_predictions_join_the_users_file(which, run, request):
    rows, path = saved_predictions(request.getfixturevalue(which)), run.folder.with_name("data.csv")
    joined = rows.merge(pd.read_csv(path), left_on="row", right_index=True, suffixes=("", "_given"))
    assert (
        len(joined) == run.result["rows"]["test"]
        and joined.target.equals(joined.label_given)
        and joined.line.equals(joined.row + 2)
    )
    assert load(run).predict(joined.text) == joined.label.tolist() and set(joined.file) == {str(path)}


def test_a_coverage_is_kept_and_test_can_stay_unseen(careful, run, tmp_path):
    again = calibrate(careful, tmp_path / "new", coverage=0.6, test=False)
    report = again.result["calibration"]
    assert (report["val"]["coverage"]["hits"], report["val"]["precision"]["value"]) == (
        math.ceil(0.6 * run.result["rows"]["val"]),
        1,
    )
    assert report["temperature"] == careful.result["calibration"]["temperature"]  # Afresh, not on top of the first
    assert again.result["test"] == {} and "test" not in report and not (again.folder / "predictions.jsonl").exists()


def test_what_is_unlike_training_is_declined_however_sure_the_model_is(careful):
    model, strange = load(careful), "pizza recipe zq xv wk jy qq"
    assert model.predict_proba(strange).max() > careful.result["calibration"]["min_probability"]
    assert declined(model, [*OFF_TOPIC, strange]) == 1 and declined(model, CLEAR) < 0.1 < 0.7 < declined(model, MIXED)


def test_known_out_of_scope_texts_teach_it_what_else_to_decline(run, lt_run, tmp_path):
    """These have only usual words, in a way that training has too."""
    both = [f"please help with my {first} {second}" for first in TOPICS["bank"] for second in TOPICS["travel"]]
    (tmp_path / "known.txt").write_text("\n".join(both[::2]))
    argv = ["calibrate", "--ckpt_path", run.folder, "--output", tmp_path / "new"]
    code, out, err = lt_run(*argv, "--out_of_scope", tmp_path / "known.txt")
    assert code == 0 and json.loads(out)["calibration"]["known_out_of_scope_recall"]["of"] == 18, err
    model, untaught = load(tmp_path / "new"), load(calibrate(run, tmp_path / "untaught", coverage=0.95))
    assert declined(model, both[1::2]) > 0.9 > 0.5 > declined(untaught, both[1::2])
    assert declined(model, CLEAR) < 0.05 and declined(model, OFF_TOPIC) == 1
    (warning,) = calibrate(run, tmp_path / "alike", out_of_scope=CLEAR).result["calibration"]["warnings"]
    assert "hard to tell" in warning


def test_a_small_validation_split_is_said_to_be_too_small(lt_run, tmp_path):
    run = trained(tmp_path, requests(100, ambiguous=0), "tfidf")
    code, _, err = lt_run("calibrate", "--ckpt_path", run.folder, "--precision", 0.99, "--output", tmp_path / "new")
    assert code == 0 and "Warning: Validation is too small to promise a precision of 0.99" in err and "368" in err
    assert declined(load(tmp_path / "new"), OFF_TOPIC) == 1  # Also by a model that makes no vectors


def test_labels_have_their_own_thresholds(multilabel, tmp_path):
    old, plain = load(multilabel), calibrate(multilabel, tmp_path / "plain")
    assert load(plain).predict(MIXED) == old.predict(MIXED)
    assert plain.result["test"]["log_loss"] < multilabel.result["test"]["log_loss"]
    new = calibrate(multilabel, tmp_path / "new", precision=0.9)
    report, model = new.result["calibration"], load(new)
    assert multilabel.result["report"]["test"]["classes"]["bank"]["precision"] < 0.7
    for label in ("food", "music", "travel"):
        assert min(share["value"] for share in report["test"]["labels"][label].values()) > 0.9
    assert report["test"]["labels"]["bank"]["coverage"]["value"] < 0.1 and "'bank'" in report["warnings"][0]
    for record in model.records(MIXED):
        assert record["labels"] == [k for k, p in record["probabilities"].items() if p > report["thresholds"][k]]
    assert declined(model, OFF_TOPIC) == 1
    labels = calibrate(multilabel, tmp_path / "half", coverage=0.5).result["calibration"]["val"]["labels"]
    assert [found["coverage"]["value"] for found in labels.values()] == pytest.approx([0.505] * 4, abs=0.0051)


def test_pairs_are_calibrated_too(tmp_path):
    run = lightning_text.fit("tfidf", "sample_paraphrase", options={"wandb": False}, run_dir=tmp_path / "run")
    new = calibrate(run, tmp_path / "new", coverage=0.8, out_of_scope=[("zq xv", "wk jy"), ("qq", "qq")])
    assert load(new).records("blue giraffes", "blue giraffes")[0]["abstain"]
    assert new.result["calibration"]["val"]["coverage"]["value"] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("which", ["run", "multilabel"])
def test_a_bundle_and_the_server_give_the_same_records(which, request, tmp_path):
    new = calibrate(request.getfixturevalue(which), tmp_path / "new", coverage=0.8, out_of_scope=["zq xv", "wk"])
    lightning_text.export(new, tmp_path / "bundle")
    texts = CLEAR[:20] + MIXED[:20] + OFF_TOPIC[:-1]
    expected, client = load(new).records(texts), TestClient(create_app(load(tmp_path / "bundle")))
    served = client.post("/records", json=[{"text": text} for text in texts]).json()
    for record, found, text in zip(expected, served, texts, strict=True):
        assert found == record | {"text": text, "probabilities": pytest.approx(record["probabilities"], abs=1e-5)}
    refused = sum(record["abstain"] for record in expected)
    assert 4 <= refused < 30 and f"lt_abstained_rows_total {refused}.0" in client.get("/metrics").text
    assert client.get("/info").json()["abstains"] and "`abstain`" in (tmp_path / "bundle" / "README.md").read_text()


def test_test_takes_a_label_that_means_out_of_scope(run, careful, lt_run, tmp_path):
    inside, outside = requests(60, seed=2), OFF_TOPIC[:3] + CLEAR[:1]
    path = write_csv(tmp_path / "mixed.csv", inside + [(text, "other") for text in outside])

    def scored(folder, label="other", status=0):
        code, out, err = lt_run("test", "--ckpt_path", folder, "--data.dataset", path, "--out_of_scope_label", label)
        assert code == status, err
        return out and json.loads(out), err

    records = load(careful).records([text for text, _ in inside])
    right = np.array([record["label"] == label for record, (_, label) in zip(records, inside)])
    answered = ~np.array([record["abstain"] for record in records])
    expected = {"accuracy": right.mean(), "in_scope_accuracy": (right & answered).mean(), "out_of_scope_recall": 0.75}
    expected |= {"coverage": answered.mean(), "precision": right[answered].mean()}
    assert expected.items() <= scored(careful.folder)[0].items() and expected["in_scope_accuracy"] < right.mean()
    found, err = scored(run.folder)
    assert (found["out_of_scope_recall"], found["in_scope_accuracy"]) == (0, right.mean()) and "every row" in err

    write_csv(path, [("my loan balance", "bank"), ("a jazz song", "bank"), ("pizza soup", "food")])
    found = scored(run.folder, "bank")[0]  # A label that was trained as a class
    assert (found["out_of_scope_recall"], found["in_scope_accuracy"]) == (0.5, 1)
    assert "No test row" in scored(careful.folder, status=2)[1]


def test_a_calibrated_copy_is_neither_trained_on_nor_ranked_twice(run, careful, lt_run, tmp_path):
    code, _, err = lt_run("fit", "--ckpt_path", careful.folder, "--trainer.max_epochs", 9)
    assert code == 2 and "calibrated copy" in err
    ranked, unranked = read_runs([run.folder.parent])
    assert ([each.folder for each in ranked], len(unranked)) == ([run.folder], 1)
    options = {"init_from": careful, "wandb": False, "trainer.max_epochs": 1}
    onward = lightning_text.fit(lightning_text.FastText, options=options, run_dir=tmp_path / "onward")
    assert load(onward).model.task.calibration is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 95}, "below 1, as in 0.95"),
        ({"precision": float("nan")}, "above 0"),
        ({"coverage": 0}, "above 0"),
        ({"precision": 0.9, "coverage": 0.9}, "not both"),
        ({"out_of_scope": []}, "has no texts"),
        ({"out_of_scope": "absent.txt"}, "absent.txt"),
        ({"dataset": "sample_sentences"}, "trained on"),
    ],
)
def test_a_mistake_writes_nothing(run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        calibrate(run, tmp_path / "new", **options)
    assert not list(tmp_path.iterdir())


def test_no_run_is_overwritten(run):
    before = contents(run.folder)
    with pytest.raises(UserError, match="exists already"):
        calibrate(run, run)
    assert contents(run.folder) == before


def test_data_may_move_but_not_change(tmp_path):
    run, moved = trained(tmp_path, rows := requests(400)), tmp_path / "moved.csv"
    shutil.copy(tmp_path / "data.csv", moved)
    write_csv(tmp_path / "data.csv", rows[1:])
    with pytest.raises(UserError, match=r"is not what .* was trained on"):
        calibrate(run, tmp_path / "new")
    new = calibrate(run.folder / "last.ckpt", tmp_path / "new", dataset=str(moved))
    assert set(saved_predictions(new).file) == {str(moved)} and "best_epoch" not in new.result
    assert calibrate(new, tmp_path / "again").result["val"] == new.result["val"]


@pytest.mark.parametrize("kind", ["qa", "regression"])
@pytest.mark.parametrize("command", ["calibrate", "review"])
def test_a_model_that_gives_no_labels_is_refused(saved, lt_run, tmp_path, command, kind):
    code, _, err = lt_run(command, "--ckpt_path", saved(kind), "--output", tmp_path / "new")
    assert code == 2 and "is for classifiers" in err and not list(tmp_path.iterdir())
