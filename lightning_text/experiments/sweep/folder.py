"""A sweep's folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.store.files import write_json

BEST_CONFIG, REPORT, SUMMARY, DATABASE = "best.yaml", "report.html", "summary.json", "study.db"
_MARKER = "study.json"


def read_marker(folder: Path) -> dict[str, Any]:
    """Which study the folder belongs to, if any."""
    try:
        return dict(json.loads((folder / _MARKER).read_text(encoding="utf-8"))) if (folder / _MARKER).is_file() else {}
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"{folder} cannot be a sweep's folder: {error}. Choose another --run_dir.") from error


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.marker = read_marker(self.path)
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

    def log(self, run: Path) -> Path:
        return self.path / "logs" / f"{run.name}.log"

    def drop_checkpoints(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            for pattern in ("*.ckpt", ".*.partial"):
                for file in self.trial(number).glob(pattern):
                    file.unlink(missing_ok=True)
