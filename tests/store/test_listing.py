import json
import os
import subprocess
import sys

import pytest

import lightning_text
from lightning_text.errors import UserError
from lightning_text.store.lock import is_locked, locked
from tests.experiments.fake_runs import make_run


def unfinished(root, folder, **changes):
    run = make_run(root, "TextCNN", folder=folder, **changes)
    (run / "result.json").unlink()
    (run / "metrics.csv").write_text("step,val_accuracy,val_macro_f1\n1,0.5,0.4\n2,0.75,0.6\n")
    return run


def by_folder(root):
    return {os.path.relpath(run["run_dir"], root): run for run in lightning_text.list_runs(root)}


def test_every_state_is_told_apart(tmp_path):
    make_run(tmp_path, "han", folder="done", test={"accuracy": 0.9, "macro_f1": 0.7}, monitor="macro_f1")
    make_run(tmp_path, "han", folder="sweep/untested", skill=0.6, test={})
    unfinished(tmp_path, "stopped")
    (unfinished(tmp_path, "failed") / "error.txt").write_text("The loss is NaN.\n")
    unfinished(tmp_path, "suite/killed", note={"name": "wide", "error": "Out of memory."})
    (unfinished(tmp_path, "cut") / "result.json").write_text('{"format": 2, "mod')
    (unfinished(tmp_path, "newer") / "result.json").write_text('{"format": 99}')
    (unfinished(tmp_path, "no config") / "config.yaml").write_text(": [")
    (tmp_path / "no config/last.ckpt").touch()
    with locked(unfinished(tmp_path, "live"), "training"):
        runs = by_folder(tmp_path)
    shown = {name: (run["model"], run["state"], run["split"], run["score"]) for name, run in runs.items()}
    assert shown == {
        "done": ("han", "finished", "test", 0.7),
        "sweep/untested": ("han", "finished", "val", 0.6),
        "stopped": ("textcnn", "stopped", "val", 0.75),
        "live": ("textcnn", "running", "val", 0.75),
        "failed": ("textcnn", "failed", "val", 0.75),
        "suite/killed": ("wide", "failed", "val", 0.75),
        "cut": ("textcnn", "damaged", "val", 0.75),
        "newer": ("textcnn", "damaged", "val", 0.75),
        "no config": (None, "damaged", "val", 0.75),
    }
    assert runs["failed"]["problem"] == "The loss is NaN." and "Upgrade" in runs["newer"]["problem"]
    assert by_folder(tmp_path)["live"]["state"] == "stopped"


def test_each_run_is_listed_once_by_date_and_nothing_else_is(tmp_path):
    for name, time in (("a", 2e9), ("b", 1e9)):
        os.utime(make_run(tmp_path, "han", folder=name) / "result.json", (time, time))
    unfinished(tmp_path, "b/continued")
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/config.yaml").write_text("port: 80")
    (tmp_path / "other/result.json").write_text("[]")
    runs = by_folder(tmp_path)
    assert list(runs) == ["b", "a"] and runs["b"]["date"].startswith("2001-09-0")


def test_the_command_prints_a_table_or_json(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lt_run("list", "runs", "--json")[:2] == (0, "[]\n")
    assert "no runs in runs" in lt_run("list", "runs")[1]
    assert lt_run("list", "runs", "nowhere")[0] == lt_run("list", "models", "runs")[0] == 2
    make_run(tmp_path / "runs", "han", dataset="red\x1b[31m", test={"accuracy": 0.9})
    row = lt_run("list", "runs")[1].splitlines()[1].split()
    assert row[:7] == ["runs/run-000", "han", r"red\x1b[31m", "0.9000", "test", "accuracy", "finished"]
    assert json.loads(lt_run("list", "runs", "--json", "runs")[1]) == lightning_text.list_runs()


def test_listing_needs_no_torch(tmp_path):
    unfinished(tmp_path, "stopped")
    code = "import sys; from lightning_text.cli.main import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code, "list", "runs", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0 and "textcnn" in done.stdout, done.stderr


def test_a_lock_refuses_a_second_command_and_leaves_nothing_behind(tmp_path):
    folder = tmp_path / "new"
    with locked(folder, "suite"):
        with pytest.raises(UserError, match="in use by a suite"), locked(folder, "suite"):
            pass
        assert is_locked(folder)
    assert not folder.exists()
