"""A score is never passed off as held out when its rows were trained on."""

import json
import random
import shutil
from pathlib import Path

import pytest

import lightning_text
from tests.released.stored import FIXTURES

pytestmark = pytest.mark.slow


def write_rows(path, seed, rows=100, mode="w"):
    rng = random.Random(seed)
    lines = [f"w{rng.random()} w{rng.random()},{rng.choice('ab')}\n" for _ in range(rows)]
    with path.open(mode) as file:
        file.writelines(["text,label\n"] * (mode == "w") + lines)


@pytest.fixture
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "rows.csv", 0)
    lightning_text.fit("tfidf", "rows.csv", options={"wandb": False}, run_dir="run")
    return tmp_path / "rows.csv"


def test_the_runs_own_rows_are_held_out(trained, lt_run):
    code, out, err = lt_run("test", "--ckpt_path=run")
    assert (code, json.loads(out)) == (0, json.loads(Path("run/result.json").read_text())["test"])
    assert "0 of the 9 rows were trained on." in err


def test_a_changed_file_or_split_is_refused(trained, lt_run):
    attempts = [lt_run("test", "--ckpt_path=run", "--data.split_seed=1")]
    write_rows(trained, 1, rows=1, mode="a")
    attempts += [lt_run("validate", "--ckpt_path=run"), lt_run("test", "--ckpt_path=run", "--data.dataset=rows.csv")]
    for code, out, err in attempts:
        assert (code, out) == (2, "")
        assert "have changed since this run was trained" in err and "80 of the 10" in err


def test_any_other_file_is_scored_with_a_count(trained, lt_run):
    write_rows(shutil.copy(trained, trained.with_name("more.csv")), 1, rows=5, mode="a")
    code, _, err = lt_run("test", "--ckpt_path=run", "--data.dataset=more.csv")
    assert code == 0 and "Warning: 80 of the 105 rows were trained on, and are left out of the scores." in err
    write_rows(trained, 2)
    code, _, err = lt_run("test", "--ckpt_path=run")
    assert code == 0 and "has changed since" in err and "0 of the 100 rows were trained on." in err


def test_a_released_run_says_what_it_cannot_know(tmp_path, monkeypatch, lt_run):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "release1", tmp_path / "copy", ignore=lambda *_: ["experiments"]))
    assert "12 of the 12 rows were trained on" in lt_run("test", "--ckpt_path=runs/han")[2]
    other = ["--data.dataset", "data/classification/tiny/dev.jsonl"]
    assert "kept no record of its training rows" in lt_run("test", "--ckpt_path=runs/han", *other)[2]
