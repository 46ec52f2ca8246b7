"""What a release made from a user's own file keeps its splits, its metric and its predictions."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import lightning_text
from lightning_text.experiments.leaderboard import build_leaderboard
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from tests.released.freeze_searches import AUTO, FIT, SUITE, SWEEP
from tests.released.stored import FIXTURES, assert_predicts, expected


@pytest.fixture(params=sorted(FIXTURES.glob("searches*")), ids=lambda folder: folder.name, autouse=True)
def frozen(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return expected(request.param)


def stored(key):
    return json.loads(Path("runs/fasttext/result.json").read_text())[key]


def results(folder="runs"):
    return {path: json.loads(path.read_bytes()) for path in Path(folder).rglob("result.json")}


def assert_adds(lt_run, argv, runs):
    """The command trains that many more runs, in the stored folders, as that release split and judged the rows."""
    before, folders = results(), sorted(Path("runs").iterdir())
    code, _, err = lt_run(*argv)
    assert code == 0, err
    added = [result for path, result in results().items() if path not in before]
    for key in ("data_fingerprint", "monitor"):
        assert [result[key] for result in added] == [stored(key)] * runs
    assert sorted(Path("runs").iterdir()) == folders


def test_models_predict_what_they_did(frozen):
    for run, records in frozen["runs"].items():
        assert_predicts(run, frozen["texts"], records)


def test_a_pickled_estimator_predicts_what_it_did(frozen):
    estimator, (labels, probabilities) = pickle.loads(Path("estimator.pickle").read_bytes()), frozen["estimator"]
    assert estimator.predict(frozen["texts"]).tolist() == labels
    np.testing.assert_allclose(estimator.predict_proba(frozen["texts"]), probabilities, atol=1e-4)


@pytest.mark.slow
def test_a_run_is_scored_repeated_and_learnt_from_on_its_own_splits(lt_run):
    code, out, err = lt_run("test", "--ckpt_path=runs/fasttext")
    assert code == 0, err
    assert json.loads(out) == pytest.approx(lightning_text.Run.at(Path("runs/fasttext")).result["test"], abs=1e-4)
    for name, argv in {
        "again": ["fit", "--config=runs/fasttext/config.yaml"],
        "further": ["fit", "--init_from=runs/fasttext", "--wandb=false"],
        "student": [*FIT, "--teacher=runs/fasttext", "--teacher_copies=1"],
        "new": FIT,
    }.items():
        assert lt_run(*argv, "--run_dir", name)[0] == 0
        (result,) = results(name).values()
        assert (result["data_fingerprint"] == stored("data_fingerprint")) == (name != "new" or stored("format") > 2)


@pytest.mark.slow
def test_the_study_continues(lt_run):
    assert_adds(lt_run, [*SWEEP, "--trials", "3"], 1)


@pytest.mark.slow
def test_the_suite_continues_and_a_new_model_joins_it(lt_run):
    suite = yaml.safe_load(Path("suite.yaml").read_text())
    suite["models"]["textcnn"] = {"set": {"model.filters": 2, "model.embedding_dim": 4, "trainer.max_steps": 2}}
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    assert_adds(lt_run, [*SUITE, "--seeds", "2"], 5)
    assert_adds(lt_run, [*SUITE, "--seeds", "2"], 0)
    (board,) = build_leaderboard(["runs/suite-rows"]).boards
    assert [len(row.runs) for row in board.rows] == [2] * 4


@pytest.mark.slow
def test_the_search_continues(lt_run, frozen):
    (search,) = Path("runs").glob("auto-*")
    assert_adds(lt_run, [*AUTO, "--time", "1s"], 0)
    assert f"Its test {METRIC_NAMES[stored('monitor')]} is" in (search / "report.html").read_text()
    assert_predicts(search / "bundle", frozen["texts"], frozen["runs"][f"{search}/bundle"])
