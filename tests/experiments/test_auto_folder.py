"""Replacing `best`, `fast` and `bundle` without losing what the user has put there. Nothing trains here."""

import json
import shutil

import pytest

from lightning_text.experiments.auto.candidates import Attempt, Candidate
from lightning_text.experiments.auto.folder import AutoFolder


def deliver(path, epochs):
    """As one command of a search does when this candidate leads."""
    folder, attempt = AutoFolder(path, {}), Attempt(Candidate(f"fasttext-{epochs}", "fasttext", "", {}), 1, score=0.5)
    for file in ("run/best.ckpt", "run/result.json", "bundle/weights.bin"):
        (file := folder.candidate(attempt.candidate.name) / file).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"model {epochs}")
    folder.attempts.append(attempt)
    folder.deliver(attempt, attempt)
    folder.save(0)
    folder.drop_weights([attempt.candidate.name])


def contents(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()}


def rewrite(folder):
    next(folder.iterdir()).write_text("model 9")


def add_files(folder):
    (folder / "review").mkdir()
    (folder / "review" / ".notes").write_text("mine")


def link_elsewhere(folder):
    folder.symlink_to(shutil.move(folder, folder.parent / "elsewhere"))


@pytest.mark.parametrize("released", [False, True], ids=["today", "without checksums"])
@pytest.mark.parametrize("edit", [rewrite, add_files, link_elsewhere])
@pytest.mark.parametrize("name", ["best", "bundle"])
def test_only_a_folder_that_the_user_changed_is_kept(name, edit, released, tmp_path, caplog):
    deliver(tmp_path, 1)
    if released:
        record = json.loads((tmp_path / "auto.json").read_text())
        record["checksums"] = {}  # As a search of the first release is read
        (tmp_path / "auto.json").write_text(json.dumps(record))
    edit(tmp_path / name)
    theirs = contents(tmp_path / name)
    deliver(tmp_path, 1)
    assert contents(tmp_path / name) == theirs

    deliver(tmp_path, 2)
    deliver(tmp_path, 3)
    (kept,) = tmp_path.glob("*-edited-*")
    assert kept.name == f"{name}-edited-1" and contents(kept) == theirs and str(kept) in caplog.text
    assert set(contents(tmp_path / name).values()) == {"model 3"}


def test_a_second_edit_does_not_replace_the_first(tmp_path):
    for epochs in (1, 2, 3):
        deliver(tmp_path, epochs)
        (tmp_path / "fast" / "notes.txt").write_text(f"about {epochs}")
    assert [(tmp_path / f"fast-edited-{n}" / "notes.txt").read_text() for n in (1, 2)] == ["about 1", "about 2"]


def test_a_candidate_that_was_too_slow_starts_afresh_in_the_next_command(tmp_path):
    deliver(tmp_path, 1)
    folder = AutoFolder(tmp_path, {})
    folder.attempts.append(Attempt(Candidate("bert-1", "bert", "", {}), too_slow=True))
    (slow := folder.candidate("bert-1")).mkdir()
    (slow / "sized.json").write_text('{"trainer.max_steps": 40}')
    folder.save(0)
    assert [each.candidate.name for each in AutoFolder(tmp_path, {}).attempts] == ["fasttext-1"]
    assert [path.name for path in slow.parent.iterdir()] == ["fasttext-1"]
