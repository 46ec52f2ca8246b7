"""`--metrics`: reported, stored with the run, and able to pick the best checkpoint."""

import csv
import json
import math

import pytest
from sklearn.metrics import matthews_corrcoef

from lightning_text.training.selection import Selection
from tests.support import write_tiny


@pytest.fixture
def arguments(tmp_path):
    data = write_tiny("classification", tmp_path)["dataset"]
    return ["--config=configs/fasttext.yaml", f"--data.dataset={data}", "--wandb=false", "--trainer.max_epochs=3"]


def test_added_metrics_are_in_the_result_the_curves_and_later_tests(arguments, tmp_path, lt_run):
    run, metrics = tmp_path / "run", "--metrics=[MatthewsCorrCoef, {metric: FBetaScore, beta: 2.0, name: f2}]"
    code, out, err = lt_run("fit", *arguments, metrics, f"--run_dir={run}")
    assert code == 0, err
    scores = json.loads((run / "result.json").read_text())["test"]
    records = [json.loads(line) for line in next(run.glob("*.jsonl")).read_text().splitlines()]
    expected = matthews_corrcoef([each["target"] for each in records], [each["label"] for each in records])
    assert scores["MatthewsCorrCoef"] == pytest.approx(expected, abs=1e-6)
    assert "val_f2" in (run / "metrics.csv").read_text().splitlines()[0]

    code, out, err = lt_run("test", f"--ckpt_path={run}", "--metrics=[AUROC]")
    assert code == 0, err
    assert "f2" in out and "MatthewsCorrCoef" in out and "AUROC" in out
    code, _, err = lt_run("fit", f"--ckpt_path={run}", "--trainer.max_epochs=4")
    assert code == 0, err
    assert "f2" in json.loads((run / "result.json").read_text())["test"]


@pytest.mark.parametrize(
    ("options", "best"),
    [([], min), (["--metrics=[{metric: HingeLoss, higher_is_better: true}]"], max)],
)
def test_one_picks_the_best_checkpoint_in_its_own_direction(arguments, options, best, tmp_path, lt_run):
    code, _, err = lt_run("fit", *arguments, *options, "--monitor=HingeLoss", f"--run_dir={tmp_path / 'run'}")
    assert code == 0, err
    curve = [
        float(row["val_HingeLoss"]) for row in csv.DictReader((tmp_path / "run/metrics.csv").read_text().splitlines())
    ]
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert len(set(curve)) == 3 and result["best_epoch"] == curve.index(best(curve)) + 1
    assert result["val"]["HingeLoss"] == pytest.approx(best(curve))


def test_a_metric_that_does_not_fit_is_refused_before_a_folder_is_made(arguments, tmp_path, lt_run):
    code, _, err = lt_run("fit", *arguments, "--metrics=[R2Score]", f"--run_dir={tmp_path / 'run'}")
    assert code == 2 and "R2Score does not fit this task" in err and not (tmp_path / "run/config.yaml").exists()


def test_an_undefined_score_is_worse_than_any_other():
    selection = Selection()
    offered = [selection.offer({"val_tau": score}, "tau", None) for score in (math.nan, -0.5, math.nan, 0.1)]
    assert offered == [True, True, False, True]
