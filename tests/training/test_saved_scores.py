"""What `lt-run test` and a failed training leave in a run folder."""

import json
import shutil
from pathlib import Path

import pytest
import pytorch_lightning as pl

import lightning_text
from lightning_text.errors import TrainingStopped
from tests.support import fit, write_tiny


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    dataset = write_tiny("classification", folder)["dataset"]
    argv = ["--config=configs/tfidf.yaml", f"--data.dataset={dataset}", "--wandb=false"]
    fit([*argv, f"--run_dir={folder / 'run'}"])
    return folder / "run", argv


@pytest.fixture
def run(trained, tmp_path):
    return Path(shutil.copytree(trained[0], tmp_path / "run"))


def own_files(run):
    return {path.name: path.read_bytes() for path in run.iterdir() if path.is_file()}


def test_each_scoring_is_saved_beside_the_runs_own_result(lt_run, run, tmp_path):
    before, label = own_files(run), lightning_text.Run.at(run).result["labels"][0]
    other = tmp_path / "march.csv"
    printed = []
    for rows in (3, 3, 5):
        other.write_text("text,label\n" + "".join(f"a new text {row},{label}\n" for row in range(rows)))
        code, out, err = lt_run("test", "--ckpt_path", run, "--data.dataset", other)
        assert code == 0 and "Saved in" in err, err
        printed.append(json.loads(out))
    saved = {}
    for folder in (run / "evaluations").iterdir():
        scores = json.loads((folder / "scores.json").read_text())
        saved[len((folder / "predictions.jsonl").read_text().splitlines())] = scores["test"]
        assert folder.name.startswith("march") and scores["source"] == str(other)
    assert saved == {3: printed[0], 5: printed[2]} and len(list((run / "evaluations").iterdir())) == 2
    assert own_files(run) == before
    assert [each["run_dir"] for each in lightning_text.list_runs(tmp_path)] == [str(run)]


def test_its_own_test_rows_give_the_runs_own_predictions(lt_run, run):
    assert lt_run("validate", "--ckpt_path", run)[0] == 0 and not (run / "evaluations").exists()
    assert lt_run("test", "--ckpt_path", run)[0] == 0
    (saved,) = run.glob("evaluations/*/predictions.jsonl")
    assert saved.read_text() == (run / "predictions.jsonl").read_text()


def test_scores_that_cannot_be_saved_are_still_printed(lt_run, run, tmp_path):
    (run / "evaluations").touch()
    alone = shutil.copy(run / "best.ckpt", tmp_path / "alone.ckpt")
    for source in (run, alone):
        code, out, err = lt_run("test", "--ckpt_path", source)
        assert code == 0 and "accuracy" in json.loads(out) and "not saved" in err
    assert not (tmp_path / "evaluations").exists()


@pytest.mark.parametrize(
    ("error", "state", "problem"),
    [
        (MemoryError("No room."), "failed", "MemoryError: No room."),
        (KeyboardInterrupt(), "stopped", None),
        (TrainingStopped("Pruned."), "stopped", None),
    ],
)
def test_a_run_that_ends_early_is_listed_with_its_reason_until_it_is_resumed(trained, tmp_path, error, state, problem):
    def listed():
        (run,) = lightning_text.list_runs(tmp_path)
        return run["state"], run["problem"]

    class Fail(pl.Callback):
        def on_test_start(self, trainer, model):
            assert listed() == ("running", None)
            raise error

    with pytest.raises(type(error)):
        fit([*trained[1], f"--run_dir={tmp_path / 'run'}"], [Fail()])
    assert listed() == (state, problem)
    fit([f"--ckpt_path={tmp_path / 'run'}"])
    assert listed() == ("finished", None) and not (tmp_path / "run/error.txt").exists()
