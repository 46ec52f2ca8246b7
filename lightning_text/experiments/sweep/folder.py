"""A sweep's folder, and finding the study that a command continues."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import regex
from sqlalchemy.engine import URL

from lightning_text.errors import UserError
from lightning_text.experiments.identity import Record, in_words
from lightning_text.experiments.sweep.ledger import stored_records
from lightning_text.experiments.sweep.plan import Plan
from lightning_text.experiments.sweep.storage import sqlite_url
from lightning_text.store.files import digest, write_json

log = logging.getLogger(__name__)
BEST_CONFIG, REPORT, SUMMARY, DATABASE = "best.yaml", "report.html", "summary.json", "study.db"
_MARKER = "study.json"


def _read_marker(folder: Path) -> dict[str, Any]:
    """Which study the folder belongs to, if any."""
    try:
        return dict(json.loads((folder / _MARKER).read_text(encoding="utf-8"))) if (folder / _MARKER).is_file() else {}
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"{folder} cannot be a sweep's folder: {error}. Choose another --run_dir.") from error


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.marker = _read_marker(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            others = [entry for entry in self.path.iterdir() if not entry.name.startswith((".", DATABASE, _MARKER))]
        except OSError as error:
            raise UserError(f"{path} cannot be a sweep's folder: {error}. Choose another --run_dir.") from error
        if others and not (self.path / _MARKER).is_file():
            raise UserError(f"{path} holds other files, and is not a sweep's folder. Choose another --run_dir.")

    def require_storage(self, storage: str | None) -> None:
        if self.marker and bool(storage) != bool(self.marker.get("storage")):
            was = self.marker.get("storage") or f"its own {DATABASE}, with no --storage"
            raise UserError(f"The sweep in {self.path} keeps its trials in {was}. Use that, or another --run_dir.")

    def bind(self, study: str, study_id: str, storage: str | None) -> None:
        """Trial folders go by number, so those of one study must never be taken for another's."""
        if self.marker.get("id", study_id) != study_id:
            raise UserError(
                f"{self.path} holds the trials of another study ({self.marker.get('study')} in "
                f"{self.marker.get('storage') or DATABASE}), or of one that was deleted. Choose another --run_dir."
            )
        write_json(self.path / _MARKER, {"study": study, "id": study_id, "storage": storage})

    def trial(self, number: int) -> Path:
        return self.path / "trials" / f"trial-{number:03d}"

    def retrained(self, number: int, seed: int) -> Path:
        return self.path / "retrained" / f"trial-{number:03d}-seed-{seed}"

    def drop_checkpoints(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            for pattern in ("*.ckpt", ".*.partial"):
                for file in self.trial(number).glob(pattern):
                    file.unlink(missing_ok=True)


def default_folder(study: str) -> Path:
    return Path(f"runs/sweep-{_safe(study)}")


def find_study(plan: Plan, run_dir: str | Path | None, shared: URL | None, study: str | None) -> tuple[str, Plan]:
    """The name of the study that this command continues or begins, and the plan with that study's settings."""
    new_name = _stem(plan) + digest(plan.record.settings)[:6]  # It has no time in it, so that it can be found again.
    folder = Path(run_dir).expanduser() if run_dir else default_folder(study) if study else None
    named = study or (_read_marker(folder).get("study") if folder else None)
    records = stored_records(shared) if shared else _records_in(folder) if folder else _records_in_default_folders(plan)
    alike = [name for name in records if (name == named if named else name.startswith(_safe(f"{plan.spec.name}-")))]

    def continues(plan: Plan, name: str) -> bool:
        return (name == named or name[:-6] == _stem(plan)) and not records[name].changes(plan.record)

    for name in sorted(alike, key=lambda name: (name != new_name, name)):
        if continues(plan, name):
            return name, plan
        try:
            begun = plan.as_begun(records[name])
        except UserError:  # This command would not have worked then, so it is not the one that began the study.
            continue
        if continues(begun, name):
            log.info(
                "The sweep keeps the settings it was begun with, which today's recipe has changed (%s). "
                "To use today's, give a new %s.",
                in_words(begun.record.settings, plan.record.settings, begun.record.changes(plan.record)),
                "--study" if shared else "--run_dir",
            )
            return name, begun
        if named:  # The ledger will refuse it, and should name what the user changed and not what the release did.
            return name, begun
    return named or new_name, plan


def _stem(plan: Plan) -> str:
    return _safe(f"{plan.spec.name}-{plan.dataset}-")


def _records_in_default_folders(plan: Plan) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for folder in Path().glob(f"{default_folder(plan.spec.name)}-*"):
        records |= {name: record for name, record in _records_in(folder).items() if folder == default_folder(name)}
    return records


def _records_in(folder: Path) -> dict[str, Record]:
    with suppress(UserError):  # A damaged study is reported only if it is the one to continue.
        if (folder / DATABASE).is_file():
            return stored_records(sqlite_url(folder / DATABASE))
    return {}


def _safe(name: str) -> str:
    return regex.sub(r"[^\w.-]+", "_", name)
