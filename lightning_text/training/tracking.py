"""Mirror a run to Weights & Biases. The run folder is the record: a W&B failure never stops a training."""

import json
import logging
import os
import shlex
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pytorch_lightning.loggers import Logger

from lightning_text.errors import UserError
from lightning_text.store.files import write_json, write_text
from lightning_text.training.wandb_state import WandbState, current_settings, login_problem, one_line, wandb_state

log = logging.getLogger(__name__)
PROJECT = "lightning_text"
_DEFAULTS = {"init_timeout": 20, "finish_timeout": 60, "silent": True}  # Unless the user's settings give others


def logged_in() -> bool:
    return login_problem(current_settings()) is None


def choose_mode() -> str:
    """The mode of a new run. If that is offline, a plain `wandb.init()` here or in a child process is offline too."""
    from wandb.sdk import wandb_setup

    mode = wandb_state().mode
    if mode == "offline":
        os.environ["WANDB_MODE"] = wandb_setup.singleton().settings.mode = mode
    return mode


def open_run(folder: Path, project: str | None = None, run_id: str | None = None, **options: Any) -> Any:
    """A new W&B run kept under WANDB_DIR or `folder`, offline if the server refuses it. Online, `run_id` resumes.

    `options` are those of `wandb.init`. The user's own name replaces the one given here, and their tags are added.
    """
    state = wandb_state()
    if state.host is None:
        raise UserError(str(state))
    import wandb

    own = current_settings()
    folder = Path(own.root_dir).expanduser() if "root_dir" in own.model_fields_set else folder
    folder.mkdir(parents=True, exist_ok=True)
    options = {"group": own.run_group, "job_type": own.run_job_type, "entity": own.entity} | options
    options |= {
        "project": project or own.project or PROJECT,
        "name": own.run_name or options.get("name"),
        "notes": own.run_notes or options.get("notes"),
        "tags": list(dict.fromkeys([*(options.get("tags") or ()), *(own.run_tags or ())])),
        "dir": folder,
        "reinit": "create_new",
    }
    chosen = _DEFAULTS | {name: getattr(own, name) for name in _DEFAULTS if name in own.model_fields_set}
    # The console stays out of W&B because messages can quote the user's text.
    options["settings"] = wandb.Settings(base_url=state.host, console="off", finish_timeout_raises=True, **chosen)
    if state.mode == "online":
        try:
            run = wandb.init(**options, mode=own.mode, id=run_id, resume=own.resume or ("allow" if run_id else None))
        except Exception as error:
            state = WandbState("offline", state.host, f"{state.host} did not take the run. {one_line(error)}", False)
            if own.run_id:  # As under an agent. The offline run has the same id, which the client still holds.
                wandb.setup().ensure_service().inform_finish(run_id=own.run_id)
        else:
            log.info("W&B is online: %s", run.url)
            return run
    log.log(logging.INFO if state.asked_for else logging.WARNING, "%s", state)
    run = wandb.init(**options, mode=state.mode)
    if state.mode == "offline":
        log.info("%s", _upload_advice(run))
    return run


def close_run(run: Any, failed: bool = False) -> bool:
    """False, after a warning, if the run could not be sent whole."""
    try:
        run.finish(exit_code=int(failed))
    except Exception as error:
        log.warning("W&B may lack part of this run. %s %s", one_line(error), _upload_advice(run))
        return False
    return True


def log_whole(run: Any, contents: dict[str, Any]) -> None:
    """`run.log`, with every row of its tables. By default W&B silently keeps the first 10,000."""
    import wandb

    with patch.multiple(wandb.Table, MAX_ROWS=sys.maxsize, MAX_ARTIFACT_ROWS=sys.maxsize):
        run.log(contents)


def _upload_advice(run: Any) -> str:
    return f"To upload this run later: wandb sync {shlex.quote(run.settings.sync_dir)}"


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
            options: dict[str, Any] = {"name": folder.name, "tags": [tag[:64] for tag in tags]}  # W&B's limit
            # A later attempt finds its run even without the variables that the first one had, such as an agent's.
            saved = folder / "wandb" / "run.json"
            options |= json.loads(saved.read_text(encoding="utf-8")) if saved.is_file() else {}
            project = options.pop("project", None)
            self._run = run = open_run(folder, self.project or project, _run_id(folder), config=config, **options)
            if not (run.offline or run.disabled):
                write_json(saved, {key: getattr(run, key) for key in ("entity", "project", "name", "tags")})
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
        run, self._run = self._run, None
        if run is not None:
            close_run(run, failed)

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            log.warning("W&B failed; training goes on, and the run folder has everything: %s", one_line(error))
        self._warned = True


def _run_id(folder: Path) -> str:
    """The same for every attempt at one run folder. `wandb agent` assigns its own."""
    path = folder / "wandb" / "run_id"
    if not path.is_file():
        write_text(path, os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
    return path.read_text().strip()
