"""Continuing a run: what the user typed wins, or is refused by name."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from lightning_text.config.run_config import RunConfig, StrPath
from lightning_text.config.settings import Settings
from lightning_text.config.traits import Trait, has
from lightning_text.errors import UserError
from lightning_text.store.migrations import brought_up_to_date
from lightning_text.store.run_files import CALIBRATION, CONFIG, CONTINUED, LAST, latest
from lightning_text.training.parser import parse
from lightning_text.training.trust import parse_stored


class Resumed(NamedTuple):
    settings: Settings
    folder: Path
    checkpoint: Path | None  # None if the run was stopped before it saved one
    changed: list[str]  # The options that differ from the run's own


def folder_to_resume(run: StrPath) -> Path:
    path = Path(run).expanduser()
    folder = path if path.is_dir() else path.parent
    if folder.name == CONTINUED and (folder.parent / CONFIG).is_file():
        folder = folder.parent
    if not path.exists() or not (folder / CONFIG).is_file():
        raise UserError(f"{path} is not a run folder or a checkpoint in one: resuming needs the run's {CONFIG}.")
    if (folder / CALIBRATION).is_file():
        raise UserError(
            f"{folder} is a calibrated copy, which more training would spoil. "
            "Continue the run that it was made from, and calibrate that again."
        )
    if path.is_file() and path.name != LAST:
        raise UserError(f"Training continues from {LAST}, not {path.name}. Use: lt-run fit --ckpt_path {folder}")
    return folder


def read_config(path: Path) -> dict[str, Any]:
    try:
        saved = brought_up_to_date(dict(yaml.safe_load(path.read_text(encoding="utf-8"))))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a run's config: {error}") from error
    return {key: value for key, value in saved.items() if not has(str(key), Trait.NOT_SAVED)}


def resumed(config: RunConfig) -> Resumed:
    """The user's options over the run's own. Changes that its checkpoint would not fit are refused."""
    folder = folder_to_resume(config.resume or "")
    source, last = latest(folder, CONFIG), latest(folder, LAST)
    saved = read_config(source)
    stored = parse_stored(saved, source, config.trust)
    if stored["trust"]:
        raise UserError(f"{source} is not a run's config: it sets --trust, which is yours to give.")

    settings = parse(config.arguments([saved]))
    before, after = Settings.from_nested(stored.nested()), Settings.from_nested(settings.nested())
    changed = before.differences(after)
    for key in changed:
        if not has(key, Trait.FREE_ON_RESUME):
            raise UserError(
                f"--{key} cannot change when a run is resumed: it was {before.get(key)!r}, "
                f"and you gave {after.get(key)!r}. Leave it out, or start a new run."
            )
    if settings["run_dir"] and Path(settings["run_dir"]).resolve() != folder.resolve():
        raise UserError("--run_dir cannot change when a run is resumed. To keep the original, resume a copy of it.")
    if settings["trainer.fast_dev_run"]:
        raise UserError("--trainer.fast_dev_run keeps nothing, so it cannot continue a run. Leave it out.")
    return Resumed(settings, folder, last if last.is_file() else None, changed)
