"""What has been trained in a folder, for `lt-run list runs`. No torch here."""

import csv
from contextlib import suppress
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.models.registry import registry
from lightning_text.store.lock import is_locked
from lightning_text.store.run import Result, find_run_folders, is_finished, read_config, read_note, read_result
from lightning_text.store.run_files import BEST, CONFIG, ERROR, LAST, METRICS, NOTE, RESULT, RUNS, latest

_NO_SCORE = {"metric": None, "split": None, "score": None}


def list_runs(folder: str | PathLike[str] = RUNS) -> list[dict[str, Any]]:
    """Describe every run in or under a folder, the oldest first.

    Each has `run_dir`, `model`, `dataset`, `metric`, `split`, `score`, `state`, `date` and `problem`. What is not known
    is None. The state is finished, running, stopped, failed or damaged, and `problem` explains the last two.
    """
    root = Path(folder).expanduser()
    if root == RUNS and not root.exists():
        return []
    described = [(_last_written(path), run) for path in find_run_folders([root]) if (run := _describe(path))]
    described.sort(key=lambda pair: pair[0])
    return [
        run | {"date": datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds")}
        for time, run in described
    ]


def _describe(folder: Path) -> dict[str, Any] | None:
    """None if the folder only happens to have a config.yaml, or other files that are named like a run's."""
    running, note = is_locked(folder), read_note(folder)
    try:
        result = read_result(folder) if is_finished(folder) else None
        state, problem = ("finished", None) if result else _unfinished_state(folder, note)
    except UserError as error:
        result, state, problem = None, "damaged", str(error)
    model: str | None
    dataset: str | None
    if result:
        model, dataset, score = result["model"], result["dataset"], _final_score(result)
    else:
        config = read_config(folder)
        if "model.class_path" not in config:
            if not (note or (folder / BEST).exists() or (folder / LAST).exists()):
                return None
            if state == "stopped":
                state, problem = "damaged", f"{folder / CONFIG} is missing or cannot be read."
        model, dataset, score = _model_name(config), _dataset_name(config), _latest_score(folder, config)
    return {
        "run_dir": str(folder),
        "model": note.get("name") or model,
        "dataset": note.get("dataset") or dataset,
        **score,
        "state": "running" if running else state,
        "problem": None if running else problem,
    }


def _unfinished_state(folder: Path, note: dict[str, Any]) -> tuple[str, str | None]:
    with suppress(OSError):
        return "failed", (folder / ERROR).read_text(encoding="utf-8", errors="replace").strip()
    return ("failed", str(note["error"])) if note.get("error") else ("stopped", None)


def _final_score(result: Result) -> dict[str, Any]:
    """The metric that picked the best checkpoint, on test if that was scored."""
    split, metrics = ("test", result["test"]) if result["test"] else ("val", result["val"])
    if not metrics:
        return _NO_SCORE
    metric = result["monitor"] if result.get("monitor") in metrics else next(iter(metrics))
    return {"metric": metric, "split": split, "score": metrics[metric]}


def _latest_score(folder: Path, config: dict[str, Any]) -> dict[str, Any]:
    """That of the last validation so far."""
    try:
        *_, last = csv.DictReader(latest(folder, METRICS).read_text(encoding="utf-8").splitlines())
        column = config.get("monitor") or next(name for name in last if name.startswith("val_"))
        metric = column.removeprefix("val_")
        return {"metric": metric, "split": "val", "score": float(last[f"val_{metric}"])}
    except (OSError, ValueError, TypeError, KeyError, AttributeError, StopIteration, csv.Error):
        return _NO_SCORE


def _model_name(config: dict[str, Any]) -> str | None:
    class_name = str(config.get("model.class_path") or "").rpartition(".")[2]
    return next((entry.name for entry in registry().values() if entry.class_name == class_name), class_name or None)


def _dataset_name(config: dict[str, Any]) -> str | None:
    return Path(str(config.get("data.dataset") or "")).stem or None


def _last_written(folder: Path) -> float:
    """When it finished, or else when it last made progress. A sweep may remove a folder while it is being listed."""
    for name in (RESULT, ERROR, METRICS, CONFIG, NOTE):
        with suppress(OSError):
            return latest(folder, name).stat().st_mtime
    return 0.0
