"""The host, login and mode come from wandb's own settings. Only the stand-in server is ever contacted."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import wandb

from lightning_text.training import tracking
from lightning_text.training.wandb_state import wandb_state
from tests.training import wandb_server
from tests.training.wandb_server import KEY

server = wandb_server.server


@pytest.fixture(autouse=True)
def empty_folder(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log_in(host):
    Path(os.environ["NETRC"]).write_text(f"machine {host.partition('//')[2]} login user password {KEY}")


def run_wandb(*argv):
    subprocess.run([sys.executable, "-m", "wandb", *argv], check=True, capture_output=True)


@pytest.mark.parametrize("older_login", [False, True])
def test_a_login_to_the_default_host_counts(monkeypatch, older_login):
    monkeypatch.delenv("WANDB_BASE_URL")
    monkeypatch.setattr(socket.socket, "connect", Mock(side_effect=AssertionError("nothing may connect")))
    default = wandb.Settings().base_url
    assert wandb_state(probe=False)[:2] == ("offline", default)
    log_in("https://api.wandb.ai" if older_login else default)
    assert wandb_state(probe=False)[:2] == ("online", default) and tracking.logged_in()


def test_without_a_login_for_this_host_nothing_is_sent(server):
    log_in("https://elsewhere.invalid")
    assert str(wandb_state()).startswith(f"W&B is offline: there is no login for {server.url}. Run `wandb login`")
    assert not server.requests and not tracking.logged_in()


def test_being_offline_once_does_not_outlast_its_cause(server):
    assert wandb_state().mode == "offline"
    log_in(server.url)
    assert wandb_state().mode == "online"
    assert [path for path, _ in server.requests] == ["/"] and not server.runs


@pytest.mark.parametrize(
    ("variables", "mode", "reason"),
    [
        ({"WANDB_API_KEY": KEY}, "online", "there is a login"),
        ({"WANDB_API_KEY": KEY, "WANDB_MODE": "offline"}, "offline", "WANDB_MODE is offline"),
        ({"WANDB_API_KEY": KEY, "WANDB_MODE": "dryrun"}, "offline", "WANDB_MODE is dryrun"),
        ({"WANDB_API_KEY": KEY, "WANDB_MODE": "disabled"}, "disabled", "WANDB_MODE is disabled"),
        ({"WANDB_MODE": "shared"}, "offline", "no login"),
        ({"WANDB_API_KEY": "short"}, "offline", "WANDB_API_KEY invalid"),
        ({"WANDB_API_KEY": KEY, "WANDB_IDENTITY_TOKEN_FILE": "token"}, "offline", "Both WANDB_API_KEY and"),
        ({"WANDB_MODE": "of"}, "disabled", "settings cannot be used"),
        ({"WANDB_TAGS": "a,,b"}, "disabled", "Tag at index 1 is empty"),
    ],
)
def test_variables(server, variables, mode, reason):
    os.environ.update(variables)
    for state in (wandb_state(), wandb_state()):
        assert state.mode == mode and reason in state.reason and KEY not in state.reason
    assert bool(server.requests) == (mode == "online")


def test_a_server_that_never_answers_means_offline(monkeypatch):
    monkeypatch.setattr("lightning_text.training.wandb_state._PROBE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = os.environ["WANDB_BASE_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        log_in(host)
        assert wandb_state() == ("offline", host, f"{host} does not answer.", False)


def test_choose_mode_makes_a_plain_init_offline():
    assert tracking.choose_mode() == os.environ["WANDB_MODE"] == "offline"
    assert wandb.sdk.wandb_setup.singleton().settings.mode == "offline"


def test_error_reports_are_off_by_default(monkeypatch):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    wandb_state(probe=False)
    assert not wandb.env.error_reporting_enabled()


@pytest.mark.slow
def test_wandbs_own_commands_decide(server, monkeypatch):
    run_wandb("login", "--host", server.url, KEY)
    monkeypatch.delenv("WANDB_BASE_URL")
    assert wandb_state(probe=False)[:2] == ("online", server.url)
    run_wandb("offline")
    state = wandb_state(probe=False)
    assert state.mode == "offline" and "`wandb offline`" in state.reason
