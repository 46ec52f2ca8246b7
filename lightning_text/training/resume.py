"""Continuing a run: what the user typed wins, or is refused by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from lightning_text.config.run_config import RunConfig, StrPath
from lightning_text.errors import UserError
from lightning_text.store.migrations import brought_up_to_date
from lightning_text.store.run_files import CALIBRATION, CONFIG, CONTINUED, LAST, dotted, latest
from lightning_text.training.command import NOT_SAVED, TEACHING, Command
from lightning_text.training.trust import parse_stored

# The saved weights, optimiser state and best score would not fit a change to these.
_FIXED = ("model.", "data.", "optimizer.", "lr_scheduler.", "seed_everything", "monitor", "init_from", *TEACHING)
# Files may move; their content is checked.
_FREE = ("data.dataset", "data.vectors", "data.eval_batch_size", "teacher", "unlabelled")


def resume_command(run: str, argv: Sequence[str]) -> tuple[Command, Path, Path | None]:
    return resumed(replace(RunConfig.typed(argv), resume=run))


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
    return {key: value for key, value in saved.items() if key not in NOT_SAVED}


def resumed(config: RunConfig) -> tuple[Command, Path, Path | None]:
    """The run's own config under the user's, its folder, and its last checkpoint if it got that far."""
    folder = folder_to_resume(config.resume or "")
    source, last = latest(folder, CONFIG), latest(folder, LAST)
    saved = read_config(source)
    stored = parse_stored(saved, source, config.trust)
    if stored.config.trust:
        raise UserError(f"{source} is not a run's config: it sets --trust, which is yours to give.")

    command = Command("fit", config.arguments([saved]))
    before, after = dotted(stored.plain()), dotted(command.plain())
    command.changed = [key for key in sorted(before | after) if before.get(key) != after.get(key)]
    for key in command.changed:
        if key.startswith(_FIXED) and key not in _FREE:
            raise UserError(
                f"--{key} cannot change when a run is resumed: it was {before.get(key)!r}, "
                f"and you gave {after.get(key)!r}. Leave it out, or start a new run."
            )
    if command.config.run_dir and Path(command.config.run_dir).resolve() != folder.resolve():
        raise UserError("--run_dir cannot change when a run is resumed. To keep the original, resume a copy of it.")
    if command.config.trainer.fast_dev_run:
        raise UserError("--trainer.fast_dev_run keeps nothing, so it cannot continue a run. Leave it out.")
    return command, folder, last if last.is_file() else None
