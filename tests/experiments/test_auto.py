"""Whole searches on tiny data. A script stands in for the policy, so that no test depends on the clock."""

import json
import random
import shlex
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import lightning_text
from lightning_text.data.corpus import SPLITS
from lightning_text.experiments.auto.candidates import Candidate, Work
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.auto.search import Search
from lightning_text.experiments.auto.work import try_candidate
from lightning_text.experiments.executors import Job, open_executor
from lightning_text.store.files import cache_dir
from lightning_text.training import pacing
from tests.browser import browser, open_page  # noqa: F401
from tests.models.test_bert import write_encoder
from tests.support import WORDS, write_tiny

pytestmark = pytest.mark.slow


class Step(NamedTuple):
    recipe: str
    set: dict | None = None
    rows: int | None = None
    teacher: str | None = None  # An earlier step's recipe


ONE_EPOCH = {"trainer.max_epochs": 1}
TFIDF, FASTTEXT, WEAK = Step("tfidf"), Step("fasttext", ONE_EPOCH), Step("fasttext", ONE_EPOCH | {"model.lr": 0.0})
HOSTILE = "<img src=x onerror=alert(1)>"
QUIET = {"wandb": False}


def table(rows=150):
    rng = random.Random(0)
    labels = [rng.randrange(3) for _ in range(rows)]
    texts = [" ".join(rng.sample(WORDS, 5) + rng.sample(WORDS[label * 8 : label * 8 + 12], 2)) for label in labels]
    return pd.DataFrame({"text": texts, "label": [["red", "green", "blue"][label] for label in labels]})


def script(patch, *steps, allowance=None):
    """Each is a `Step`, or an exception to raise. Gives the steps that were handed out."""
    handed = []

    def following(policy, left, running):
        done = {attempt.candidate.name for attempt in policy.standings.attempts}
        names = {attempt.candidate.recipe: attempt.candidate.name for attempt in policy.standings.ranked}
        for step in steps:
            if not isinstance(step, Step):
                raise step
            recipe = policy.recipes[step.recipe]
            recipe = replace(recipe, set=recipe.set | (step.set or {}))
            candidate = policy.context.candidate(recipe, left, step.rows, names.get(step.teacher), copies=1)
            if candidate.name not in done:
                handed.append(step)
                return candidate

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
    student = Step("piece_cnn_student", ONE_EPOCH, teacher="fasttext")
    options = QUIET | {"model.encoder": write_encoder(folder / "encoder"), "teacher_label_weight": 1}
    with pytest.MonkeyPatch.context() as patch:
        script(patch, WEAK, student)
        patch.setattr(Search, "_combine", lambda _: None)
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
    assert few_rows.summary["fast"]["int8"]
    np.testing.assert_allclose(bundle.predict_proba(texts), run.predict_proba(texts), atol=5e-3)


def test_the_reported_commands_train_the_same_model(few_rows, lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in few_rows.summary["fast"]["commands"]:
        code, out, err = lt_run(*shlex.split(command)[1:], "--wandb=false")
        assert code == 0, err
    texts = list(table(10)["text"])
    found = few_rows.folder / "candidates" / few_rows.summary["fast"]["folder"] / "run"
    again = lightning_text.load(json.loads(out)["run_dir"]).predict_proba(texts)
    np.testing.assert_allclose(again, lightning_text.load(found).predict_proba(texts), atol=1e-6)
    code, _, err = lt_run(*shlex.split(few_rows.summary["fast"]["calibration"])[1:])
    assert code == 0, err
    calibrated = lightning_text.load(next(tmp_path.glob("runs/*-calibrated"))).predict_proba(texts)
    np.testing.assert_allclose(calibrated, lightning_text.load(few_rows.fast).predict_proba(texts), atol=1e-6)


def test_the_report_keeps_the_users_text_as_text(few_rows, browser):  # noqa: F811
    open_page(browser, few_rows.report)
    text = browser.find_element("tag name", "body").text
    assert HOSTILE in text and not browser.find_elements("tag name", "img")
    assert "taught by fasttext" in text and "bert_small There was no time" in text
    assert len(browser.find_elements("tag name", "svg")) == 2


def test_a_pruned_student_takes_its_shape_from_the_limit(tmp_path, monkeypatch):
    table(400).assign(split=["train", "train", "val", "test"] * 100).to_csv(data := tmp_path / "rows.csv", index=False)
    options = QUIET | {"model.encoder": write_encoder(tmp_path / "encoder"), "trainer.max_steps": 3, "test": False}
    script(monkeypatch, Step("bert_small"), Step("pruned_bert", teacher="bert_small"))
    monkeypatch.setattr(Search, "_combine", lambda _: None)
    found = search(data, tmp_path / "search", options=options, max_ms=1e-6)
    (student,) = (row for row in found.summary["attempts"] if row["family"] == "pruned_bert")
    assert student["problem"] is None and student["milliseconds"]
    assert " inner: 128\n" in (found.folder / "candidates" / student["folder"] / "run/config.yaml").read_text()


def test_ctrl_c_leaves_a_model_and_the_same_command_goes_on(tmp_path, monkeypatch, lt_run):
    table(400).assign(split=["train", "train", "val", "test"] * 100).to_csv(data := tmp_path / "rows.csv", index=False)
    folder = tmp_path / "search"
    argv = ["auto", "--data.dataset", data, "--run_dir", folder, "--wandb=false", "--workers=1", "--max_ms=1e-6"]
    script(monkeypatch, WEAK, KeyboardInterrupt)
    code, _, err = lt_run(*argv)
    assert code == 130 and "The same command continues" in err
    assert {lightning_text.load(folder / name).name for name in ("best", "best_bundle", "fast", "bundle")} == {
        "fasttext"
    }
    assert "has not finished" in (folder / "report.html").read_text()

    (folder / "bundle" / "notes.txt").write_text("mine")
    broken = Step("fasttext", {"model.lr": -1})
    handed = script(monkeypatch, WEAK, broken, TFIDF)
    code, out, err = lt_run(*argv)
    assert code == 0 and handed == [broken, TFIDF]
    assert "failed: --model.lr must be" in err and "No model met the limit" in err and "Best so far: tfidf" in err
    printed = json.loads(out)
    assert printed["best"]["name"] == lightning_text.load(folder / "best").name == "tfidf"
    assert printed["best"]["test"] and printed["within_max_ms"] is False
    assert [path.name for path in folder.glob("*-edited-*")] == ["bundle-edited-1"] and "bundle-edited-1" in err
    assert (folder / "bundle-edited-1" / "notes.txt").read_text() == "mine"

    shutil.rmtree(next(folder.glob("candidates/tfidf-*")))
    handed = script(monkeypatch, TFIDF)
    assert lt_run(*argv)[0] == 0 and handed == [TFIDF]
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
    ("kind", "recipe", "metric"), [("qa", "similarities", "map"), ("pair_regression", "similarities", "spearman")]
)
def test_rankers_and_regression_are_scored_as_fit_scores_them(kind, recipe, metric, tmp_path, monkeypatch):
    script(monkeypatch, Step(recipe))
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
    folds = found.folder.glob("candidates/fasttext-*/fold-*")
    thresholds = [lightning_text.load(fold).model.task.threshold.item() for fold in folds]
    assert lightning_text.load(found.best).model.task.threshold.item() == pytest.approx(np.median(thresholds))


def test_ranks_train_again_after_their_job_has_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # Two for each rank: it is OpenMP's threads that a fork breaks.
    options = QUIET | {"data.dataset": write_tiny("classification", tmp_path)["dataset"], "trainer.max_epochs": 1}
    run = options | {"trainer.devices": 2, "trainer.accelerator": "cpu"}
    parts, rows = {"fold-0": run, "run": run}, [{"text": WORDS[0]}]
    work = Work(Candidate("a", "a", "configs/textcnn.yaml", {}, 200), tmp_path / "out", parts, "accuracy", rows, 1, 200)
    with open_executor(1) as executor:
        (outcome,) = executor.run([Job("job", try_candidate, (work,))])
    assert outcome.error is None and outcome.value.milliseconds and outcome.value.size
    assert json.loads((tmp_path / "out/run/result.json").read_bytes())["hardware"]["processes"] == 2


def paced(tmp_path, monkeypatch, seconds, tick, parts=("run",), frozen=False, **options):
    """A job of 900 steps, on a clock where step number n takes `tick(n)` seconds."""
    clock, stepped = SimpleNamespace(now=0.0), pacing.Pacer.on_train_batch_end

    def step(pacer, trainer, *others):
        clock.now += tick(trainer.global_step)
        stepped(pacer, trainer, *others)

    for module in ("training.pacing", "experiments.auto.work"):
        monkeypatch.setattr(f"lightning_text.{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacing.Pacer, "on_train_batch_end", step)
    monkeypatch.setattr("signal.setitimer", lambda *_: None)
    table(400).assign(split=["train"] * 200 + ["val"] * 200).to_csv(data := tmp_path / "rows.csv", index=False)
    options |= {"data.dataset": data, "data.batch_size": 2, "data.min_batches": 1, "trainer.max_epochs": 10}
    parts = dict.fromkeys(parts, QUIET | options | {"model.buckets": 100, "patience": None})
    candidate = Candidate("a", "a", "configs/fasttext.yaml", {}, seconds)
    return try_candidate(Work(candidate, tmp_path / "out", parts, "accuracy", [], 1, limit=10 * seconds, frozen=frozen))


def test_a_training_that_would_overrun_starts_again_with_the_steps_that_fit(tmp_path, monkeypatch):
    attempt = paced(tmp_path, monkeypatch, 100, lambda step: 1)
    assert attempt.sized == {"trainer.max_steps": 91} and attempt.cut_short and not attempt.warnings
    assert "max_steps: 91" in (tmp_path / "out/run/config.yaml").read_text()


def test_a_training_with_no_time_to_learn_gives_up_without_failing(tmp_path, monkeypatch):
    attempt = paced(tmp_path, monkeypatch, 30, lambda step: 1)
    assert attempt.too_slow and attempt.error is None and attempt.score is None


@pytest.mark.parametrize("frozen", [True, False])
def test_only_a_frozen_encoder_is_taken_to_start_its_later_folds_at_no_cost(frozen, tmp_path, monkeypatch):
    ticks = iter([60])  # The first run encodes the texts, which takes more than its half of the time.
    attempt = paced(tmp_path, monkeypatch, 100, lambda step: next(ticks, 0.022), ("fold-0", "run"), frozen)
    assert attempt.score > 0.5 and attempt.cut_short != frozen


def test_a_long_set_up_is_not_thrown_away_for_want_of_a_few_steps(tmp_path, monkeypatch):
    ticks = iter([105])
    attempt = paced(tmp_path, monkeypatch, 100, lambda step: next(ticks, 0.01))
    assert attempt.score > 0.5 and not attempt.cut_short


def test_a_trained_model_is_not_killed_while_it_is_exported(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "lightning_text.experiments.auto.work.export_and_time", lambda *_: signal.getitimer(signal.ITIMER_REAL)
    )
    parts = {"run": QUIET | {"data.dataset": write_tiny("classification", tmp_path)["dataset"]}}
    candidate = Candidate("a", "a", "configs/tfidf.yaml", {}, baseline=True)
    assert try_candidate(Work(candidate, tmp_path / "out", parts, "accuracy", [{"text": "a"}], 1, limit=3600)) == (0, 0)


def test_a_training_that_slows_down_is_stopped_and_keeps_its_best_weights(tmp_path, monkeypatch):
    attempt = paced(tmp_path, monkeypatch, 100, lambda step: 0.05 if step < 100 else 5)
    assert attempt.score > 0.5 and attempt.cut_short and "14% of its steps" in attempt.warnings[0]
    assert (tmp_path / "out/run/best.ckpt").is_file()


@pytest.mark.parametrize(("rows", "max_ms"), [(600, 1000), (1500, 1e-6)], ids=["folds and fast", "only best"])
def test_a_users_own_portfolio_ends_in_an_ensemble_with_a_bundle(rows, max_ms, tmp_path, monkeypatch):
    """A row's label shows either in the spelling of its first word or in its second, and each model sees only one."""
    monkeypatch.chdir(tmp_path)
    rng, table = random.Random(0), []
    for number in range(rows):
        label = rng.choice("ab")
        text = rng.choice([f"{label * 4}{number} none", f"zzzz{number} {label * 2}"])
        table.append({"text": text, "label": label} | ({"split": SPLITS[number % 3]} if rows > 600 else {}))
    table = pd.DataFrame(table)
    Path("mine").mkdir()
    Path("mine/words.yaml").write_text("model: {class_path: lightning_text.models.TFIDF}\ntrainer: {max_epochs: 1}")
    Path("mine/portfolio.yaml").write_text(
        "- config: words.yaml\n- {name: letters, config: tfidf, set: {data.max_length: 1, model.max_characters: 4}}"
    )
    found = search(table, tmp_path / "search", portfolio="mine/portfolio.yaml", max_ms=max_ms)
    scores = {row["family"]: row["val"]["accuracy"] for row in found.summary["attempts"]}
    assert scores["ensemble"] > max(scores["words"], scores["letters"]) + 0.1
    assert found.best.result["model"] == "ensemble" and (found.fast.result["model"] == "ensemble") == (max_ms > 1)
    texts = list(table["text"][:9])
    run, bundle = lightning_text.load(found.best), lightning_text.load(found.best_bundle)
    np.testing.assert_allclose(bundle.predict_proba(texts), run.predict_proba(texts), atol=0.02)
    assert found.best.result["test"]["accuracy"] > 0.9 and len(found.summary["best"]["commands"]) == 3


def test_a_file_is_parsed_once_for_the_survey_and_all_samples(tmp_path, monkeypatch):
    table(3200).to_csv(data := tmp_path / "parsed_once.csv", index=False)
    script(monkeypatch, Step("tfidf", rows=100), FASTTEXT._replace(rows=200))
    search(data, tmp_path / "search")
    parsed = [json.loads(path.read_bytes()) for path in cache_dir().glob("corpora/*/corpus.json")]
    assert [each["name"] for each in parsed].count("parsed_once") == 1


def test_it_is_an_error_if_nothing_trains(tmp_path, monkeypatch):
    script(monkeypatch, Step("tfidf", {"model.c": -1}))
    with pytest.raises(lightning_text.UserError, match=r"No model could be trained.*model\.c"):
        search(table(), tmp_path / "search")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--time", "10"], "with its unit"),
        (["--max_ms", "0"], "--max_ms must"),
        (["--portfolio", "missing.yaml"], "missing.yaml: no such file"),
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
