"""Continuing a run: what the user typed wins, or is refused by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from lightning_text.errors import UserError
from lightning_text.training.command import Command
from lightning_text.training.config import RunConfig
from lightning_text.training.run_files import CONFIG, LAST, dotted
from lightning_text.training.stored_options import brought_up_to_date

_SAFE_PACKAGES = ("lightning_text.", "pytorch_lightning.", "torch.optim.")
# The saved weights, optimiser state and best score would not fit a change to these.
_FIXED = ("model.", "data.", "optimizer.", "lr_scheduler.", "seed_everything", "monitor", "init_from")
_FREE = ("data.dataset", "data.vectors", "data.eval_batch_size")  # Files may move; their content is checked.


def resume_command(run: str, argv: Sequence[str]) -> tuple[Command, Path, Path | None]:
    return resumed(replace(RunConfig.typed(argv), resume=run))


def resumed(config: RunConfig) -> tuple[Command, Path, Path | None]:
    """The run's own config under the user's, its folder, and its last checkpoint if it got that far."""
    path = Path(config.resume or "").expanduser()
    folder = path if path.is_dir() else path.parent
    if not path.exists() or not (folder / CONFIG).is_file():
        raise UserError(f"{path} is not a run folder or a checkpoint in one: resuming needs the run's {CONFIG}.")
    if path.is_file() and path.name != LAST:
        raise UserError(f"Training continues from {LAST}, not {path.name}. Use: lt-run fit --ckpt_path {folder}")
    try:
        saved = brought_up_to_date(dict(yaml.safe_load((folder / CONFIG).read_text(encoding="utf-8"))))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{folder / CONFIG} is not a run's config: {error}") from error
    if not config.trust:
        _refuse_foreign_classes(saved, folder)

    command = Command("fit", config.arguments([saved]))
    before, after = dotted(Command("fit", RunConfig([saved]).arguments()).plain()), dotted(command.plain())
    for key in sorted(before | after):
        if key.startswith(_FIXED) and key not in _FREE and before.get(key) != after.get(key):
            raise UserError(
                f"--{key} cannot change when a run is resumed: it was {before.get(key)!r}, "
                f"and you gave {after.get(key)!r}. Leave it out, or start a new run."
            )
    if command.config.run_dir and Path(command.config.run_dir).resolve() != folder.resolve():
        raise UserError("--run_dir cannot change when a run is resumed. To keep the original, resume a copy of it.")
    return command, folder, folder / LAST if (folder / LAST).is_file() else None


def _refuse_foreign_classes(config: Any, folder: Path) -> None:
    for key, value in dotted(config).items() if isinstance(config, dict) else ():
        if isinstance(value, list):
            for item in value:
                _refuse_foreign_classes(item, folder)
        elif key.endswith("class_path") and not str(value).startswith(_SAFE_PACKAGES):
            raise UserError(
                f"{folder / CONFIG} names the class {value}, and importing it would run its code. "
                "If you trust it, add --trust true."
            )
