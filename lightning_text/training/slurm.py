"""SLURM jobs: asking for a requeue, and finding the run that a requeued job had started."""

import json
import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lightning_text.store.files import digest, write_json
from lightning_text.store.run_files import RUNS, SLURM

log = logging.getLogger(__name__)


def in_batch_job() -> bool:
    """As in Lightning, a job named bash or interactive only lends its machines."""
    return "SLURM_JOB_ID" in os.environ and os.environ.get("SLURM_JOB_NAME") not in ("bash", "interactive")


def requeue() -> None:
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    job = f"{array}_{task}" if array and task else os.environ["SLURM_JOB_ID"]
    try:
        subprocess.run(["scontrol", "requeue", job], check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("SLURM job %s was not requeued: %s", job, error)
    else:
        log.info("Requeued SLURM job %s.", job)


class Attempt:
    """One command of a job's script, which SLURM runs again from the top after each requeue."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.job = os.environ.get("SLURM_JOB_ID")
        self.restarts = int(os.environ.get("SLURM_RESTART_COUNT") or 0)
        self.command = digest(os.environ.get("SLURM_CLUSTER_NAME"), list(arguments))

    def earlier_run(self, run_dir: Path | None) -> Path | None:
        """The folder that this command of this job was using before the requeue."""
        if not (self.job and self.restarts):
            return None
        marks = [run_dir / SLURM] if run_dir else sorted(RUNS.glob(f"*/{SLURM}"), key=lambda mark: mark.parent.name)
        return next((mark.parent for mark in marks if self._left(mark)), None)

    def mark(self, folder: Path) -> None:
        if self.job:
            write_json(folder / SLURM, {"job": self.job, "command": self.command, "restarts": self.restarts})

    def _left(self, mark: Path) -> bool:
        try:
            saved = json.loads(mark.read_text(encoding="utf-8"))
            # A script that repeats a command takes its runs in turn: those it has reached have today's count.
            return (saved["job"], saved["command"]) == (self.job, self.command) and saved["restarts"] < self.restarts
        except (OSError, ValueError, KeyError, TypeError):
            return False
