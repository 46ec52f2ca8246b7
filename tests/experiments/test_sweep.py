import json
import re
from dataclasses import replace
from wsgiref.util import setup_testing_defaults

import optuna
import pytest
import yaml

from lightning_text.experiments.executors import open_executor
from lightning_text.experiments.sweep import Spec, load_spec, run_sweep
from lightning_text.experiments.sweep.report import importances
from tests.experiments.sweeping import events, summary, write_sweep

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fork_server")]
SKILLS = [0.2, 0.3, 0.7, 0.9]
EAGER = {"name": "median", "n_startup_trials": 1, "n_warmup_steps": 1}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """The defaults, with skill 0.5, then two worse trials and two better."""
    folder = tmp_path_factory.mktemp("odd name {x} 100%?")
    write_sweep(folder, {"model.skill": {"choice": SKILLS}}, defaults_first=True, pruner=EAGER, seeds=2, seed=5)
    with open_executor(1) as executor:
        config = run_sweep(load_spec(folder / "toy.yaml"), folder / "out", ["--model.lr", "0.01"], executor, True)
    return folder, summary(folder / "out"), config


def test_worse_trials_are_pruned_and_the_best_wins(swept):
    folder, result, _ = swept
    trials = {trial["values"].get("model.skill"): trial for trial in result["trials"]}
    assert (trials[None]["number"], trials[None]["value"], trials[None]["default"]) == (0, 0.5, True)
    assert [trials[skill]["state"] for skill in (0.2, 0.3, 0.9)] == ["pruned", "pruned", "complete"]
    assert len(events(folder, "fine-0.2-*")) == 2  # It stopped before the second epoch's first step.
    assert result["best"] == trials[0.9] and result["best"]["value"] == 0.9


def test_only_fresh_seeds_of_the_best_config_see_the_test_split(swept):
    folder, result, _ = swept
    assert [name.rsplit("-", 1)[0] for name in events(folder, "*-test-*")] == [
        "fine-0.9-seed1-test",
        "fine-0.9-seed2-test",
    ]
    assert result["retrained"]["test"]["accuracy"] == {"mean": 0.9, "sd": 0}


def test_only_the_best_trial_keeps_checkpoints(swept):
    folder, result, _ = swept
    kept = {path.parent.name for path in (folder / "out" / "trials").rglob("*.ckpt")}
    assert kept == {f"trial-{result['best']['number']:03d}"}


def test_fit_takes_the_best_config(swept, lt_run, tmp_path):
    folder, _, config = swept
    best = folder / "out" / "best.yaml"
    assert yaml.safe_load(best.read_text()) == config
    assert config["model"]["init_args"]["lr"] == 0.01
    code, out, _ = lt_run("fit", "--config", best, "--run_dir", tmp_path / "run", "--model.gate", "null")
    assert (code, json.loads(out)["test"]["accuracy"]) == (0, 0.9)


def test_a_finished_sweep_trains_nothing_again_and_refuses_other_settings(swept, lt_run):
    folder, result, _ = swept
    before = events(folder, "*")
    argv = ["sweep", "--config", folder / "toy.yaml", "--run_dir", folder / "out", "--model.lr"]
    code, out, _ = lt_run(*argv, "0.01")
    assert (code, json.loads(out)["counts"], events(folder, "*")) == (0, result["counts"], before)
    code, _, err = lt_run(*argv, "0.02")
    assert code == 2 and "begun with model.lr = 0.01, which is now 0.02" in err


def test_the_report_is_one_page_with_its_figures(swept):
    page = (swept[0] / "out" / "report.html").read_text()
    assert all(source.startswith("#") for source in re.findall(r'(?:src|href)="([^"]*)"', page))
    figures = re.findall(r"(?s)<svg.*?</svg>", page)
    for figure, label in zip(
        figures, ["best so far", "validations", "share of importance", "model.skill"], strict=True
    ):
        assert label in figure
    assert "0.9000 ± 0.0000" in page and "<script" not in page


def test_optuna_dashboard_opens_the_study(swept, tmp_path):
    dashboard = pytest.importorskip("optuna_dashboard", reason="needs the dashboard extra")
    (tmp_path / "study.db").write_bytes((swept[0] / "out" / "study.db").read_bytes())
    app = dashboard.wsgi(f"sqlite:///{tmp_path}/study.db")

    def get(path):
        request = {"PATH_INFO": path}
        setup_testing_defaults(request)
        return json.loads(b"".join(app(request, lambda *args: None)))

    (study,) = get("/api/studies")["study_summaries"]
    detail = get(f"/api/studies/{study['study_id']}")
    assert detail["name"] == swept[1]["study"] and len(detail["trials"]) == 5
    assert detail["best_trials"][0]["values"] == [0.9]


def test_failed_trials_keep_their_reason_and_the_sweep_goes_on(tmp_path, lt_run):
    reasons = {"<b>$x^": "on purpose", "nan": "NaN or infinite", "memory": "allocate memory", "kill": "SIGKILL"}
    argv = write_sweep(tmp_path, {"model.fate": {"choice": [*reasons, "fine"]}})
    code, out, _ = lt_run(*argv, "--workers", 2)
    assert (code, json.loads(out)["counts"]) == (0, {"complete": 1, "pruned": 0, "failed": 4})
    found = {trial["values"]["model.fate"]: trial["reason"] for trial in summary(tmp_path / "out")["trials"]}
    assert all(words in found[fate] for fate, words in reasons.items())
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;$x^" in page and "on purpose" in page


def test_a_sweep_with_no_completed_trial_is_an_error(tmp_path, lt_run):
    code, out, err = lt_run(*write_sweep(tmp_path, {"model.fate": {"choice": ["raise"]}}))
    assert (code, out) == (2, "") and "The first failure: RuntimeError: on purpose" in err


def test_a_trial_under_ddp_is_pruned_on_all_its_ranks(tmp_path, lt_run):
    hyperband = {"name": "hyperband", "max_resource": 2}
    argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.2]}}, defaults_first=True, pruner=hyperband)
    assert lt_run(*argv, "--trainer.devices", 2)[0] == 0
    assert [trial["state"] for trial in summary(tmp_path / "out")["trials"]] == ["complete", "pruned"]
    assert events(tmp_path, "fine-0.2-*-epoch0-rank1-*") and not events(tmp_path, "fine-0.2-*-epoch2-*")


def test_architectures_start_from_their_own_recipes(tmp_path):
    space = {
        "config": {"choice": ["configs/textcnn.yaml", "configs/lstm.yaml"]},
        "model.filters": {"int": [2, 4], "when": {"config": "configs/textcnn.yaml"}},
        "model.hidden_size": {"int": [2, 4], "when": {"config": "configs/lstm.yaml"}},
    }
    small = {"trainer.max_epochs": 1, "trainer.limit_train_batches": 2, "model.embedding_dim": 8, "wandb": False}
    spec = Spec(space, set=small, metric="log_loss", sampler={"name": "tpe", "n_startup_trials": 2}, trials=2)
    with open_executor(2) as executor:
        run_sweep(spec, tmp_path, [], executor)
        config = run_sweep(replace(spec, trials=3), tmp_path, [], executor)  # A larger budget goes on from there.
    result = summary(tmp_path)
    runs = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("trials/*/result.json"))]
    assert [run["model"] for run in runs[:2]] == ["textcnn", "lstm"] and len(runs) == 3
    assert len(result["trials"][2]["values"]) == 2
    assert result["best"]["value"] == min(run["val"]["log_loss"] for run in runs)
    assert config["monitor"] == "log_loss" and not (tmp_path / "retrained").exists()


def test_importance_counts_what_got_trials_pruned():
    study = optuna.create_study(direction="minimize")
    shapes = {name: optuna.distributions.FloatDistribution(0, 1) for name in ("noise", "cause")}
    for index in range(20):
        params = {"noise": index * 7 % 20 / 20, "cause": index / 20}
        state = optuna.trial.TrialState.COMPLETE if index < 3 else optuna.trial.TrialState.PRUNED
        study.add_trial(optuna.create_trial(params=params, distributions=shapes, value=index, state=state))
    assert importances(study)["cause"] > 0.8


def test_a_metric_of_torchmetrics_decides_in_its_own_direction(tmp_path):
    write_sweep(tmp_path, {"model.skill": {"choice": [0.9, 0.2]}}, metric="wrong", defaults_first=False, pruner=EAGER)
    options = ["--metrics", "[{metric: HammingDistance, name: wrong}]"]
    with open_executor(1) as executor:
        run_sweep(load_spec(tmp_path / "toy.yaml"), tmp_path / "out", options, executor, True)
    best = summary(tmp_path / "out")["best"]
    assert best["values"] == {"model.skill": 0.9} and best["value"] == pytest.approx(0.1)
