"""`lt-run benchmark` from end to end, with real worker processes and a scripted model."""

import csv

import pytest
import yaml

from tests.experiments.jobs import wait_for
from tests.experiments.sweeping import events, started_command

pytestmark = pytest.mark.slow


def command(folder, models, **settings):
    (folder / "gate").mkdir()
    recipe = {
        "model": {"class_path": "tests.experiments.jobs.Scripted", "init_args": {"gate": str(folder / "gate")}},
        "trainer": {"max_epochs": 2, "limit_train_batches": 1},
    }
    models = {name: {"config": "scripted.yaml"} | model for name, model in models.items()}
    (folder / "scripted.yaml").write_text(yaml.safe_dump(recipe))
    (folder / "suite.yaml").write_text(yaml.safe_dump({"models": models} | settings, sort_keys=False))
    splits = ["train"] * 40 + ["val"] * 20 + ["test"] * 20  # The scripted model's skill is exact on 20 rows.
    texts = ["bad film {},no", "good film {},yes"]
    lines = [f"{texts[row % 2].format(row)},{split}" for row, split in enumerate(splits)]
    (folder / "reviews.csv").write_text("\n".join(["text,label,split", *lines]))
    places = ["-c", folder / "suite.yaml", "--run_dir", folder / "out", "--data.dataset", folder / "reviews.csv"]
    return ["benchmark", *places, "--trainer.accelerator", "cpu"]


def accuracies(folder):
    with (folder / "out" / "leaderboard.csv").open() as file:
        return {row["model"]: row for row in csv.DictReader(file) if row["metric"] == "accuracy"}


def test_a_killed_suite_goes_on_and_a_failure_stops_nothing(tmp_path, lt_run):
    models = {
        "steady": {"set": {"model.skill": 0.9}},
        "broken": {"set": {"model.fate": "raise"}, "seeds": 1},
        "slow": {"set": {"model.fate": "wait"}, "seeds": [5]},
    }
    argv, gate, out = command(tmp_path, models, seeds=2), tmp_path / "gate", tmp_path / "out"
    with started_command([*argv, "--wandb", "false"], tmp_path / "log"):  # It is killed on leaving the block.
        wait_for(lambda: events(tmp_path, "wait-*-epoch1-*"))
        code, _, err = lt_run(*argv)
    assert code == 2 and "in use by a suite that is still running" in err
    finished = {path: path.stat().st_mtime_ns for path in out.glob("*/*/result.json")}
    assert len(finished) == 3

    (gate / "open").touch()
    code, shown, err = lt_run(*argv, "--wandb", "false")
    assert code == 0
    assert "8 runs" in err and "3 are finished already" in err and " left" in err and "Failed runs: 1" in err
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert len(list(gate.glob("wait-*-epoch0-*"))) == 1  # The stopped run was resumed, not begun again.
    rows = accuracies(tmp_path)
    assert {name: row["seeds"] for name, row in rows.items()} == {
        "tfidf": "2",
        "steady": "2",
        "majority": "2",
        "slow": "1",
    }
    assert (rows["steady"]["mean"], rows["slow"]["every_seed"]) == ("0.9", "5:0.5")
    for text in (shown, (out / "leaderboard.md").read_text(), (out / "leaderboard.html").read_text()):
        assert "broken" in text and "Failed: " in text

    assert lt_run("leaderboard", out, "--output", tmp_path / "again" / "out")[0] == 0
    assert accuracies(tmp_path / "again") == rows


def test_the_users_data_keeps_the_name_that_the_suite_gives_it(tmp_path, lt_run):
    datasets = {"Film reviews": {"set": {"data.dataset": str(tmp_path / "reviews.csv")}}}
    argv = command(tmp_path, {"broken": {"set": {"model.fate": "raise"}}}, seeds=1, datasets=datasets)
    argv = [*argv[:5], "--wandb", "false"]
    code, shown, _ = lt_run(*argv)
    assert code == 0 and "Failed runs on this dataset: 1" in shown
    assert {row["dataset"] for row in accuracies(tmp_path).values()} == {"Film reviews"}

    suite = tmp_path / "suite.yaml"
    suite.write_text(suite.read_text().replace("Film reviews", "Cinema"))
    assert "2 are finished already" in lt_run(*argv)[2]
    assert {row["dataset"] for row in accuracies(tmp_path).values()} == {"Cinema"}


def test_each_model_is_first_tuned_on_validation_with_one_budget(tmp_path, lt_run):
    for name, key, values in [("skills", "model.skill", [0.6, 0.8]), ("doomed", "model.fate", ["raise", "exit"])]:
        space = {key: {"choice": values}}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump({"sampler": "grid", "pruner": "none", "space": space}))
    argv = command(tmp_path, {"tuned": {"sweep": "skills.yaml"}, "doomed": {"sweep": "doomed.yaml"}}, seeds=1, trials=5)
    code, shown, err = lt_run(*argv, "--wandb")
    row = accuracies(tmp_path)["tuned"]
    assert (code, row["mean"], row["tuning_trials"]) == (0, "0.8", "2"), "the grid has only two points"
    assert "--model.skill=0.8" in row["command"] and "best.yaml" not in row["command"]
    assert [path.name.partition("-test-")[0] for path in tmp_path.glob("gate/*-test-*")] == ["fine-0.8-seed0"]
    assert "Failed: Tuning: No trial has completed" in shown
    assert "W&B summary run is offline" in err and any(tmp_path.glob("out/wandb/offline-run-*"))


def test_students_learn_from_the_suites_teacher_and_bundles_are_measured(tmp_path, lt_run):
    small = {"config": "configs/fasttext.yaml", "set": {"model.buckets": 1000, "trainer.max_epochs": 1}}
    models = {
        "student": small | {"teacher": "tfidf", "set": small["set"] | {"teacher_copies": 1}},
        "orphan": small | {"teacher": "broken"},
        "broken": {"set": {"model.fate": "raise"}},
        "tfidf": {"config": "configs/tfidf.yaml"},
    }
    argv = [*command(tmp_path, models, seeds=1, bundles=True), "--wandb", "false", "--models", "student,orphan"]
    code, shown, err = lt_run(*argv)
    rows = accuracies(tmp_path)
    assert (code, rows.keys(), rows["student"]["teacher"]) == (0, {"student", "tfidf", "majority"}, "tfidf")
    assert "Failed runs: 2" in err and "student (taught by tfidf" in shown and "One row" in shown
    assert "Its teacher, broken on reviews, seed 0, did not finish." in shown
    assert "Time for one typical row" in (tmp_path / "out" / "leaderboard.html").read_text()

    (run,) = tmp_path.glob("out/*/student-*")
    assert lt_run("export", "--ckpt_path", run, "--output", tmp_path / "bundle")[0] == 0
    size = sum(path.stat().st_size for path in (tmp_path / "bundle").rglob("*") if path.is_file())
    assert float(rows["student"]["bundle_megabytes"]) == pytest.approx(size / 1e6, abs=0.002)
    assert float(rows["student"]["bundle_milliseconds"]) > 0
    assert "Exporting" not in lt_run(*argv)[2] and accuracies(tmp_path) == rows
