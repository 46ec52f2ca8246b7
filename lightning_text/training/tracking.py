"""Mirror a run to Weights & Biases. The run folder is the record: a W&B failure never stops a training."""

import logging
import netrc
import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pytorch_lightning.loggers import Logger

from lightning_text.files import write_text

log = logging.getLogger(__name__)
PROJECT = "lightning_text"
_PROBE_SECONDS, _INIT_SECONDS, _FINISH_SECONDS = 3, 20, 60


def _server() -> str:
    return os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")


def logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    try:
        return urlsplit(_server()).netloc in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False


def choose_mode() -> str:
    """`WANDB_MODE`, made "offline" unless there is a login and a server that answers. Call before importing wandb."""
    mode = os.environ.get("WANDB_MODE", "online")
    if mode == "online" and not (logged_in() and _reachable()):
        # With only init(mode="offline") the client still posts telemetry, and exit waits for that.
        mode = os.environ["WANDB_MODE"] = "offline"
    os.environ.setdefault("WANDB_SILENT", "true")
    return mode


def _reachable() -> bool:
    import requests

    try:
        requests.head(_server(), timeout=_PROBE_SECONDS)
    except requests.RequestException:
        log.warning("W&B does not answer, so this run is logged offline. Upload it later with `wandb sync`.")
        return False
    return True


def open_run(folder: Path, project: str | None = None, run_id: str | None = None, **options: Any) -> Any:
    """A new W&B run kept under `folder`, offline if the server refuses it. Online, `run_id` resumes that run."""
    mode: Any = choose_mode()
    import wandb

    # The client reads the environment once per process, and a worker process runs many jobs.
    options = {"group": os.environ.get("WANDB_RUN_GROUP"), "job_type": os.environ.get("WANDB_JOB_TYPE")} | options
    options |= {"project": project or os.environ.get("WANDB_PROJECT", PROJECT), "dir": folder, "reinit": "create_new"}
    # The console stays out of W&B because messages can quote the user's text.
    settings = wandb.Settings(console="off", init_timeout=_INIT_SECONDS, finish_timeout=_FINISH_SECONDS)
    if mode == "online":
        try:
            return wandb.init(**options, id=run_id, resume="allow" if run_id else None, settings=settings)
        except Exception as error:
            log.warning("W&B refused this run, so it is logged offline: %s", error)
            mode = "offline"
    return wandb.init(**options, mode=mode, settings=settings)


class Tracker(Logger):
    """One W&B run, opened by `start` on the first rank and closed by `finish`."""

    def __init__(self, project: str | None = None) -> None:
        super().__init__()
        self.project = project
        self._run: Any = None
        self._warned = False

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return ""

    def start(self, folder: Path, config: dict[str, Any], tags: list[str]) -> None:
        try:
            tags = [tag[:64] for tag in tags]  # W&B's limit
            self._run = open_run(folder, self.project, _run_id(folder), name=folder.name, config=config, tags=tags)
        except Exception as error:
            self._warn(error)
        self.send(lambda run: run.define_metric("*", step_metric="trainer/global_step"))

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """`start` has already sent the whole config."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.send(lambda run: run.log({**metrics, "trainer/global_step": step}))

    def send(self, call: Callable[[Any], Any]) -> None:
        """Call `call` with the W&B run, if there is one. Its failure is only a warning."""
        if self._run is not None:
            try:
                call(self._run)
            except Exception as error:
                self._warn(error)

    def finish(self, failed: bool) -> None:
        self.send(lambda run: run.finish(exit_code=int(failed)))
        self._run = None

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            log.warning("W&B failed; training goes on, and the run folder has everything: %s", error)
        self._warned = True


def _run_id(folder: Path) -> str:
    """The same for every attempt at one run folder. `wandb agent` assigns its own."""
    path = folder / "wandb" / "run_id"
    if not path.is_file():
        write_text(path, os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
    return path.read_text().strip()
