"""Where a W&B run would go, and why. The host, the login and the mode are whatever wandb's own settings say."""

import logging
import os
from typing import Any, Literal, NamedTuple

log = logging.getLogger(__name__)
_PROBE_SECONDS = 3


class WandbState(NamedTuple):
    mode: Literal["online", "offline", "disabled"]
    host: str | None  # None if the settings cannot be read
    reason: str
    asked_for: bool = True  # False if something keeps the run from the mode that the settings name

    def __str__(self) -> str:
        return f"W&B is {self.mode}: {self.reason}"


def wandb_state(probe: bool = True) -> WandbState:
    """Opens no run and never prompts. With a login and `probe`, one request checks that the server answers."""
    try:
        settings = current_settings()
    except Exception as error:  # wandb raises several kinds, pydantic's among them.
        return WandbState("disabled", None, f"its settings cannot be used. {one_line(error)}", False)
    host = settings.base_url
    if settings.mode in ("offline", "dryrun", "disabled"):
        mode: Any = "disabled" if settings.mode == "disabled" else "offline"
        if "WANDB_MODE" in os.environ:
            return WandbState(mode, host, f"WANDB_MODE is {settings.mode}.")
        return WandbState(mode, host, f"its settings say so, as after `wandb {mode}`. `wandb online` undoes that.")
    if problem := login_problem(settings) or (probe and _server_problem(settings)):
        return WandbState("offline", host, problem, False)
    return WandbState("online", host, f"there is a login for {host}.")


def say_unless_online(remote: bool) -> None:
    """For the command that starts many trainings, whose own messages go only to their logs."""
    state = wandb_state()
    if state.mode != "online":
        where = " That is so on this machine. Each machine of the cluster has its own login." if remote else ""
        log.log(logging.INFO if state.asked_for else logging.WARNING, "%s%s", state, where)


def current_settings() -> Any:
    """A copy of this process's `wandb.Settings`, brought up to date, since wandb reads its sources only once."""
    if "WANDB_SILENT" not in os.environ:  # Setting that one would also hide the warning that an upload has failed.
        os.environ.setdefault("WANDB_SHOW_INFO", "false")
    # Error reports can quote the user's text. They are posted from offline runs too, and exit waits for them.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    from wandb.sdk import wandb_setup

    settings = wandb_setup.singleton().settings.clone()  # `wandb.setup()` would also start a process.
    settings.update_from_system_settings()
    settings.update_from_env_vars(dict(os.environ))
    return settings


def login_problem(settings: Any) -> str | None:
    from wandb.errors import Error
    from wandb.sdk.lib import wbauth

    host = settings.base_url
    try:
        login = wbauth.authenticate_session(host=host, source="lt-run", prompt=False, update_session=False)
    except Error as error:
        return f"the login for {host} cannot be used. {one_line(error)}"
    if login is None or not login.host.is_same_url(host):
        return f"there is no login for {host}. Run `wandb login`, or add --wandb false."
    return None


def one_line(error: Exception) -> str:
    return (" ".join(str(error).split()) or type(error).__name__).removesuffix(".") + "."


def _server_problem(settings: Any) -> str | None:
    import requests

    proxies = {"http": settings.http_proxy, "https": settings.https_proxy}
    try:
        requests.head(settings.base_url, timeout=_PROBE_SECONDS, proxies={k: v for k, v in proxies.items() if v})
    except requests.exceptions.SSLError:
        return None  # It answered. The client has its own rules for certificates.
    except requests.RequestException:
        return f"{settings.base_url} does not answer."
    return None
