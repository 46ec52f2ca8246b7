"""Lightning's TensorBoard and MLflow loggers, set up so that runs made side by side stay apart and can be found."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, MLFlowLogger, TensorBoardLogger

from lightning_text.errors import UserError
from lightning_text.store.files import digest
from lightning_text.store.run import Result

MLFLOW_STORE = "sqlite:///mlflow.db"  # MLflow's own default. Lightning's is a folder, which MLflow now refuses.


def choose_mlflow_store(parsed: Iterable[Any]) -> None:
    """For loggers as the parser gives them, before they are made."""
    for logger in parsed:
        if str(getattr(logger, "class_path", "")).endswith(".MLFlowLogger") and not logger.init_args.tracking_uri:
            own_folder = "MLFLOW_ALLOW_FILE_STORE" in os.environ
            logger.init_args.tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", None if own_folder else MLFLOW_STORE)


def open_loggers(loggers: Iterable[Logger], folder: Path | None) -> None:
    """Before training. `folder` is the run's, if it was named."""
    for logger in loggers:
        # Lightning would take the first free number, which runs that start together would share.
        if isinstance(logger, TensorBoardLogger) and folder and logger._version is None:
            logger._version = _run_name(folder)
        if isinstance(logger, MLFlowLogger):
            with suppress(Exception):  # Of two runs that both create the experiment, one must look again.
                _ = logger.experiment
            try:
                _ = logger.experiment
            except Exception as error:
                raise UserError(f"MLflow did not take the run: {error}") from error


def name_mlflow_runs(loggers: Iterable[Logger], folder: Path) -> None:
    for logger in loggers:
        if isinstance(logger, MLFlowLogger):
            logger.experiment.set_tag(logger.run_id, "run_dir", str(folder.absolute()))
            if logger._run_name is None:
                logger.experiment.update_run(logger.run_id, name=_run_name(folder))


def log_best_score(loggers: Iterable[Logger], result: Result) -> None:
    """TensorBoard's table of hyperparameters shows `hp_metric` beside them."""
    for logger in loggers:
        if isinstance(logger, TensorBoardLogger) and result["monitor"] in result["val"]:
            logger.log_metrics({"hp_metric": result["val"][result["monitor"]]}, step=1)
            logger.finalize("success")


def mark_stopped(loggers: Iterable[Logger]) -> None:
    """Lightning reports a pruned trial as a failure."""
    for logger in loggers:
        if isinstance(logger, MLFlowLogger):
            logger.finalize("KILLED")


def _run_name(folder: Path) -> str:
    """Its path from the current folder. Elsewhere, the end of its path and a hash of the whole."""
    folder = folder.resolve()
    if folder.is_relative_to(here := Path.cwd().resolve()):
        return folder.relative_to(here).as_posix()
    return f"{folder.parent.name}/{folder.name}-{digest(str(folder))[:6]}".lstrip("/")
