"""A study and a suite of each release go on from where they were, whatever has become of the defaults."""

import shutil
from pathlib import Path

import pytest

from lightning_text.experiments.leaderboard import build_leaderboard
from tests.released.freeze import SWEEP
from tests.released.stored import RELEASES

pytestmark = pytest.mark.slow


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name, autouse=True)
def copied(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param / "experiments", tmp_path / "copy"))


def results(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("result.json")}


def test_the_same_command_continues_the_study(lt_run):
    (folder,) = Path("runs").glob("sweep-*")
    before = results(folder)
    code, _, err = lt_run(*SWEEP, "--trials", "4", "--seeds", "0")
    assert code == 0, err
    assert list(Path("runs").glob("sweep-*")) == [folder]
    after = results(folder)
    assert after.items() > before.items()
    assert list(after.keys() - before.keys()) == [folder / "trials/trial-003/result.json"]


def test_the_same_command_continues_the_suite(lt_run):
    before = results("runs/suite")
    code, _, err = lt_run("benchmark", "--config", "suite.yaml", "--wandb", "false", "--seeds", "3")
    assert code == 0, err
    after = results("runs/suite")
    assert after.items() > before.items()
    assert sorted(path.parent.name[-5:] for path in after.keys() - before.keys()) == ["seed2"] * 3
    (board,) = build_leaderboard(["runs/suite"]).boards
    assert sorted((row.name, len(row.runs)) for row in board.rows) == [("fasttext", 3), ("majority", 3), ("tfidf", 3)]
