"""Whole searches on tiny data. A script stands in for the policy, so that no test depends on the clock."""

import json
import random
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import lightning_text
from lightning_text.config.run_config import RunConfig
from lightning_text.experiments.auto import jobs
from lightning_text.experiments.auto.candidates import Candidate, Work
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.executors import Job, open_executor
from lightning_text.experiments.listing import list_runs
from lightning_text.store.files import cache_dir
from tests.browser import browser, open_page  # noqa: F401
from tests.models.test_bert import write_encoder
from tests.support import WORDS, write_tiny

pytestmark = pytest.mark.slow
TFIDF, FASTTEXT = Candidate("tfidf", 1), Candidate("fasttext", 1)
HOSTILE = "<img src=x onerror=alert(1)>"
QUIET = {"wandb": False}


def table(rows=150):
    rng = random.Random(0)
    labels = [rng.randrange(3) for _ in range(rows)]
    texts = [" ".join(rng.sample(WORDS, 5) + rng.sample(WORDS[label * 8 : label * 8 + 12], 2)) for label in labels]
    return pd.DataFrame({"text": texts, "label": [["red", "green", "blue"][label] for label in labels]})


def script(patch, *steps, allowance=None):
    """Each step is a candidate, or an exception to raise. Gives the names that were handed out."""
    handed = []

    def following(policy, left, running):
        known = [*handed, *(attempt.candidate.name for attempt in policy.standings.attempts)]
        step = next((step for step in steps if not isinstance(step, Candidate) or step.name not in known), None)
        if step is not None and not isinstance(step, Candidate):
            raise step
        handed.extend([step.name] if step else [])
        return step

    patch.setattr(Policy, "next", following)
    if allowance:
        patch.setattr(Policy, "allowance", lambda *_: allowance)
    return handed


def search(data, folder, **others):
    return lightning_text.auto(
        data, **{"time": "1h", "max_ms": 1000, "workers": 1, "options": QUIET} | others, run_dir=folder
    )


@pytest.fixture(scope="module")
def few_rows(tmp_path_factory):
    """A search under cross-validation, whose only model with a good score is a student."""
    folder = tmp_path_factory.mktemp("auto")
    table().to_csv(data := folder / f"{HOSTILE}.csv", index=False)
    teacher = Candidate("fasttext", 1, tuned={"model.lr": 0.0})
    student = Candidate("piece_cnn", 1, teacher=teacher.name, copies=1)
    options = QUIET | {"model.encoder": write_encoder(folder / "encoder"), "teacher_label_weight": 1}
    with pytest.MonkeyPatch.context() as patch:
        script(patch, teacher, student)
        return search(data, folder / "search", options=options)


def test_few_rows_are_cross_validated_and_then_all_trained_on(few_rows):
    result = few_rows.best.result
    assert result["model"] == "piece_cnn" and result["teacher"]["model"] == "fasttext"
    assert (result["rows"]["train"], result["scored_rows"]) == (135, {"val": 135, "test": 15})
    assert len(result["calibration"]["folds"]) == 5
    assert few_rows.summary["best"]["score"] == pytest.approx(result["test"]["accuracy"])
    runs = [json.loads(path.read_bytes()) for path in few_rows.folder.glob("candidates/*/*/result.json")]
    assert len(runs) == 12 and not any(run["test"] for run in runs)


def test_the_bundle_is_the_calibrated_fast_run(few_rows):
    texts = list(table(10)["text"])
    run, bundle = lightning_text.load(few_rows.fast), lightning_text.load(few_rows.bundle)
    assert few_rows.fast.result["calibration"]["temperature"] != 1
    np.testing.assert_allclose(bundle.predict_proba(texts), run.predict_proba(texts), atol=1e-4)


def test_the_reported_commands_train_the_same_model(few_rows, lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in few_rows.summary["fast"]["commands"]:
        code, out, err = lt_run(*shlex.split(command)[1:], "--wandb=false")
        assert code == 0, err
    texts = list(table(10)["text"])
    found = few_rows.folder / "candidates" / few_rows.summary["fast"]["folder"] / "run"
    again = lightning_text.load(json.loads(out)["run_dir"]).predict_proba(texts)
    np.testing.assert_allclose(again, lightning_text.load(found).predict_proba(texts), atol=1e-6)


def test_the_report_keeps_the_users_text_as_text(few_rows, browser):  # noqa: F811
    open_page(browser, few_rows.report)
    text = browser.find_element("tag name", "body").text
    assert HOSTILE in text and not browser.find_elements("tag name", "img")
    assert "taught by fasttext" in text and "bert_small There was no time" in text
    assert len(browser.find_elements("tag name", "svg")) == 2


def test_ctrl_c_leaves_a_model_and_the_same_command_goes_on(tmp_path, monkeypatch, lt_run):
    table(400).assign(split=["train", "train", "val", "test"] * 100).to_csv(data := tmp_path / "rows.csv", index=False)
    folder, weak = tmp_path / "search", Candidate("fasttext", 1, tuned={"model.lr": 0.0})
    argv = ["auto", "--data.dataset", data, "--run_dir", folder, "--wandb=false", "--workers=1", "--max_ms=1e-6"]
    script(monkeypatch, weak, KeyboardInterrupt)
    code, _, err = lt_run(*argv)
    assert code == 130 and "The same command continues" in err
    assert {lightning_text.load(folder / name).name for name in ("best", "fast", "bundle")} == {"fasttext"}
    assert "has not finished" in (folder / "report.html").read_text()

    (folder / "bundle" / "notes.txt").write_text("mine")
    broken = Candidate("fasttext", 1, tuned={"model.lr": -1})
    handed = script(monkeypatch, weak, broken, TFIDF)
    code, out, err = lt_run(*argv)
    assert code == 0 and handed == [broken.name, TFIDF.name]
    assert "failed: --model.lr must be" in err and "No model met the limit" in err and "Best so far: tfidf" in err
    printed = json.loads(out)
    assert printed["best"]["name"] == lightning_text.load(folder / "best").name == "tfidf"
    assert printed["best"]["test"] and printed["within_max_ms"] is False
    assert [path.name for path in folder.glob("*-edited-*")] == ["bundle-edited-1"] and "bundle-edited-1" in err
    assert (folder / "bundle-edited-1" / "notes.txt").read_text() == "mine"

    shutil.rmtree(folder / "candidates" / TFIDF.name)
    handed = script(monkeypatch, TFIDF)
    assert lt_run(*argv)[0] == 0 and handed == [TFIDF.name]
    code, _, err = lt_run(*argv, "--data.split_seed=1")
    assert code == 2 and "data.split_seed = None, now 1" in err


def test_a_job_that_outlasts_its_time_is_stopped_and_the_first_never_is(tmp_path, monkeypatch):
    script(monkeypatch, TFIDF, FASTTEXT, allowance=0.001)
    found = search(
        write_tiny("classification", tmp_path)["dataset"], tmp_path / "search", options=QUIET | {"test": False}
    )
    assert [row["problem"] for row in found.summary["attempts"]] == [None, "It was stopped to keep the budget."]
    assert found.best.result["test"] == {} and found.summary["scored_on"] == "val"


@pytest.mark.parametrize(
    ("kind", "recipe", "metric"), [("qa", "overlap", "map"), ("pair_regression", "cosine", "spearman")]
)
def test_rankers_and_regression_are_scored_as_fit_scores_them(kind, recipe, metric, tmp_path, monkeypatch):
    script(monkeypatch, Candidate(recipe, 1))
    data = write_tiny(kind, tmp_path)["dataset"]
    found = search(data, tmp_path / "search")
    alone = lightning_text.fit(recipe, data, options=QUIET, run_dir=tmp_path / "alone")
    assert found.fast.result["test"] == pytest.approx(alone.result["test"])
    assert found.summary["fast"]["score"] == pytest.approx(alone.result["test"][metric])


def test_a_multilabel_model_takes_its_threshold_from_the_folds(tmp_path, monkeypatch):
    rows = table()
    rows["label"] = [[label, *["short"] * (len(text) < 33)] for text, label in zip(rows["text"], rows["label"])]
    script(monkeypatch, FASTTEXT)
    found = search(rows, tmp_path / "search")
    folds = (found.folder / "candidates" / FASTTEXT.name).glob("fold-*")
    thresholds = [lightning_text.load(fold).model.task.threshold.item() for fold in folds]
    assert lightning_text.load(found.best).model.task.threshold.item() == pytest.approx(np.median(thresholds))


def test_ranks_train_again_after_their_job_has_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # Two for each rank: it is OpenMP's threads that a fork breaks.
    options = QUIET | {"data.dataset": write_tiny("classification", tmp_path)["dataset"], "trainer.max_epochs": 1}
    run = RunConfig(["configs/textcnn.yaml", options, {"trainer.devices": 2, "trainer.accelerator": "cpu"}])
    parts, rows = {"fold-0": run, "run": run}, [{"text": WORDS[0]}]
    work = Work(Candidate("textcnn", 1), tmp_path / "out", parts, rows, "accuracy", 1, 200, None, [])
    with open_executor(1) as executor:
        (outcome,) = executor.run([Job("job", jobs.attempt, (work,))])
    assert outcome.error is None and outcome.value.milliseconds and outcome.value.size
    assert json.loads((tmp_path / "out/run/result.json").read_bytes())["hardware"]["processes"] == 2


def test_a_training_that_is_timed_as_too_slow_gives_up_without_failing(tmp_path):
    options = {"data.dataset": write_tiny("classification", tmp_path)["dataset"], "data.batch_size": 2}
    run = RunConfig(["configs/fasttext.yaml", QUIET | options | {"model.buckets": 100, "trainer.max_epochs": 1000}])
    work = Work(FASTTEXT, tmp_path / "out", {"run": run}, [], "accuracy", 1, limit=None, patience=0, front=[])
    attempt = jobs.attempt(work)
    assert attempt.too_slow and attempt.pace > 0 and attempt.error is None
    assert [each["state"] for each in list_runs(tmp_path / "out")] == ["stopped"]


def test_a_file_is_parsed_once_for_the_survey_and_all_samples(tmp_path, monkeypatch):
    table(3200).to_csv(data := tmp_path / "parsed_once.csv", index=False)
    script(monkeypatch, Candidate("tfidf", 1, rows=100), Candidate("fasttext", 1, rows=200))
    search(data, tmp_path / "search")
    parsed = [json.loads(path.read_bytes()) for path in cache_dir().glob("corpora/*/corpus.json")]
    assert [each["name"] for each in parsed].count("parsed_once") == 1


def test_it_is_an_error_if_nothing_trains(tmp_path, monkeypatch):
    script(monkeypatch, Candidate("tfidf", 1, tuned={"model.c": -1}))
    with pytest.raises(lightning_text.UserError, match=r"No model could be trained.*model\.c"):
        search(table(), tmp_path / "search")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--time", "10"], "with its unit"),
        (["--max_ms", "0"], "--max_ms must"),
        (["--config", "configs/han.yaml"], "it chooses the model"),
        (["--data.val_fraction", "0"], "chooses by validation"),
        (["--model.hiden_size", "3"], "has the option --model.hiden_size"),
        (["--model.lr", "-1"], "--model.lr must be"),
        (["--monitor", "map"], "not a metric"),
        (["--unlabelled", "missing.txt"], "missing.txt"),
        (["--data.dataset", "missing.csv"], "is not a file"),
        (["--run_dir", "."], "never overwritten"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(argv, message, lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().to_csv("rows.csv", index=False)
    code, _, err = lt_run("auto", "--data.dataset=rows.csv", *argv)
    assert code == 2 and message in err
    assert not [*tmp_path.rglob("candidates")]
