"""The real W&B client against a stand-in server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import wandb
import yaml

from lightning_text.training.tracking import Tracker
from tests.conftest import ROOT
from tests.experiments.sweeping import write_sweep
from tests.support import fit
from tests.training import wandb_server
from tests.training.wandb_server import HISTORY, KEY, SUMMARY

server = wandb_server.server

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def logged_in(server):
    os.environ["WANDB_API_KEY"] = KEY


def sent(run, name):
    return [json.loads(line) for line in run["lines"][name]]


def track(folder):
    tracker = Tracker()
    tracker.start(folder, {}, ["han"])
    tracker.log_metrics({"train_loss": 1.0}, 0)
    tracker.finish(False)


def test_a_run_goes_online_under_the_users_names_and_resumes_without_them(server, tiny_args, lt_run, tmp_path):
    names = {"NAME": "try 7", "TAGS": "mine,han", "NOTES": "why", "ENTITY": "team", "PROJECT": "text"}
    names |= {"RUN_GROUP": "week", "DIR": str(tmp_path / "scratch")}
    os.environ.update({f"WANDB_{name}": value for name, value in names.items()})
    folder = tmp_path / "run"
    code, _, err = lt_run("fit", *tiny_args(), "--wandb=true", "--wandb_checkpoint=true", "--run_dir", folder)
    ((path, run),) = server.runs.items()
    assert code == 0 and f"W&B is online: {server.url}/team/text/runs/" in err
    assert "Warning: W&B" not in err
    assert all(
        "Artifact" in line for line in err.splitlines() if "wandb: " in line
    )  # The stand-in claims to have each.
    assert len(list(tmp_path.glob("scratch/wandb/run-*"))) == 1 and not list(folder.glob("wandb/run-*"))
    assert json.loads(run["config"])["model"]["value"]["init_args"]["hidden_size"] == 50
    assert (
        sent(run, SUMMARY)[-1]["test_accuracy"] == json.loads((folder / "result.json").read_text())["test"]["accuracy"]
    )
    assert any("confusion_matrix" in name for name in server.uploads) and "model" in server.artifacts

    wandb.teardown()
    for name in names:
        del os.environ[f"WANDB_{name}"]
    fit([f"--ckpt_path={folder}", "--trainer.max_epochs=5"])
    assert list(server.runs) == [path] and run["exit_codes"] == [0, 0]
    assert [run[key] for key in ("displayName", "notes", "groupName")] == ["try 7", "why", "week"]
    assert sorted(run["tags"]) == ["han", "mine", "tiny"]
    history = sent(run, HISTORY)
    assert [row["_step"] for row in history] == list(range(len(history)))
    steps = [row["trainer/global_step"] for row in history if "val_accuracy" in row]
    assert steps == sorted(set(steps)) and len(steps) == 5


def test_an_identity_token_is_a_login(server, tmp_path):
    del os.environ["WANDB_API_KEY"]
    (tmp_path / "token").write_text("made.up.token")
    os.environ["WANDB_IDENTITY_TOKEN_FILE"] = str(tmp_path / "token")
    track(tmp_path / "run")
    assert [run["exit_codes"] for run in server.runs.values()] == [[0]]
    assert ("/graphql", "Bearer exchanged") in server.requests


def test_with_no_login_the_user_is_told_and_can_upload_later(server, tiny_args, lt_run, tmp_path):
    del os.environ["WANDB_API_KEY"]
    code, _, err = lt_run("fit", *tiny_args(), "--wandb=true", "--run_dir", tmp_path / "my run")
    assert code == 0 and f"W&B is offline: there is no login for {server.url}" in err and not server.requests
    wandb.teardown()
    (command,) = (line.partition("later: ")[2] for line in err.splitlines() if "wandb sync" in line)
    subprocess.run(command, shell=True, check=True, timeout=60, env=with_programs() | {"WANDB_API_KEY": KEY})
    (run,) = server.runs.values()
    assert run["displayName"] == "my run" and "test_accuracy" in sent(run, SUMMARY)[-1]


@pytest.mark.parametrize("variables", [{}, {"WANDB_SWEEP_ID": "sweep", "WANDB_RUN_ID": "trial"}], ids=["own", "sweep"])
@pytest.mark.parametrize("status", [401, 500])
def test_a_refused_run_is_kept_offline(server, tmp_path, caplog, capfd, status, variables):
    os.environ.update(variables, WANDB_INIT_TIMEOUT="2", WANDB__DISABLE_VIEWER="true")  # Saves 10 s of retries
    server.failures = {"/graphql": status}
    track(tmp_path / "run")
    wandb.teardown()
    (warning,) = (record.getMessage() for record in caplog.records if record.name.startswith("lightning_text"))
    assert f"W&B is offline: {server.url} did not take the run" in warning and str(status) in warning
    (kept,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    assert b"train_loss" in kept.read_bytes() and capfd.readouterr().out == ""


@pytest.mark.parametrize("status", [403, 500])
def test_a_server_that_fails_during_training_costs_a_warning(server, tiny_args, tmp_path, caplog, capsys, status):
    class Outage(pl.Callback):
        def on_train_epoch_start(self, *_):
            server.failures = {"/file_stream": status}

    os.environ["WANDB_FINISH_TIMEOUT"] = "3"
    fit([*tiny_args(), "--wandb=true", f"--run_dir={tmp_path / 'run'}"], [Outage()])
    assert (tmp_path / "run/result.json").is_file() and [run["exit_codes"] for run in server.runs.values()] == [[]]
    assert "wandb sync" in (caplog.text if status == 500 else capsys.readouterr().err)
    assert b"test_accuracy" in next(tmp_path.glob("run/wandb/run-*/*.wandb")).read_bytes()


def test_each_trial_of_a_sweep_is_an_online_run_of_its_own(server, lt_run, tmp_path):
    os.environ.update(WANDB_TAGS="mine", WANDB_RUN_ID="exported", WANDB_RESUME="must")
    code, _, err = lt_run(
        *write_sweep(tmp_path, {"model.skill": {"choice": [0.6, 0.7]}}), "--study=toy", "--wandb=true"
    )
    assert code == 0, err
    found = [(run["groupName"], "mine" in run["tags"], run["exit_codes"]) for run in server.runs.values()]
    assert found == [("toy", True, [0])] * 2 and "W&B is offline" not in err


@pytest.mark.parametrize("command", ["sweep", "benchmark"])
def test_a_sweep_or_suite_says_first_and_once_why_it_is_offline(server, lt_run, tmp_path, command):
    del os.environ["WANDB_API_KEY"]
    argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.6, 0.7]}})
    if command == "benchmark":
        suite = {"models": {"toy": {"config": "base.yaml"}}, "datasets": ["sample_sentences"], "seeds": 2}
        (tmp_path / "toy.yaml").write_text(yaml.safe_dump(suite))
    code, _, err = lt_run(command, *argv[1:], "--wandb=true")
    before, *between, _ = err.split("\n[")
    assert code == 0 and before.count(f"W&B is offline: there is no login for {server.url}") == 1, err
    assert between and "W&B" not in "".join(between) and not server.requests


def with_programs():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_wandb_agent_runs_the_example_sweep(server, tiny_args, tmp_path):
    sweep = yaml.safe_load((ROOT / "examples/wandb_agent.yaml").read_text())
    sweep["command"] += [*tiny_args()[2:], "--wandb=true", f"--run_dir={tmp_path / 'run'}", "--model.embedding_dim=16"]
    sweep["command"].remove("--data.dataset=trec")
    server.sweep = yaml.safe_dump(sweep)
    chosen = {"model.filters": {"value": 7}}
    server.trials = [{"type": "run", "run_id": "trial", "program": sweep["program"], "args": chosen}]
    agent = [sys.executable, "-m", "wandb", "agent", "--count=1", "team/text/sweep"]
    subprocess.run(agent, check=True, timeout=180, cwd=tmp_path, env=with_programs())
    run = server.runs["team/text/trial"]
    config = json.loads(run["config"])
    assert config["model.filters"]["value"] == config["model"]["value"]["init_args"]["filters"] == 7
    assert (run["sweep"], run["exit_codes"]) == ("sweep", [0]) and sweep["metric"]["name"] in sent(run, SUMMARY)[-1]
