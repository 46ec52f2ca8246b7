"""Before training: which run this is, new or continued, and its model and data made ready."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.store.files import CHECKPOINT_KEY
from lightning_text.store.run_files import CONFIG, dotted, latest
from lightning_text.training.checkpoints import read_checkpoint
from lightning_text.training.command import OTHER_FILES, TEACHING, Command
from lightning_text.training.distillation import Teaching, build_distillation_set
from lightning_text.training.messages import describe_data
from lightning_text.training.parser import parse
from lightning_text.training.preemption import is_first_rank
from lightning_text.training.resume import folder_to_resume, read_config, resumed
from lightning_text.training.run_folder import Session, require_unused
from lightning_text.training.slurm import Attempt
from lightning_text.training.transfer import Origin

log = logging.getLogger(__name__)
_SETTLED_AT_START = ("trainer.precision", "data.dataset", "data.vectors", *OTHER_FILES, "seed_everything")


@dataclass
class Start:
    command: Command
    folder: Path | None  # None: a new one, named after the model and the data
    checkpoint: Path | None = None
    origin: Origin | None = None
    teacher: dict[str, Any] | None = None  # What the result says about it


def resolve(config: RunConfig) -> Settings:
    """Every option's value for this training, over those of the run that it resumes or starts from."""
    if config.resume:
        return parse(config.arguments([resumed(config)[0].plain()]))
    origin = Origin(os.fspath(config.init_from), config.trust) if config.init_from else None
    return parse(config.arguments([origin.recipe_for(config)] if origin else []))


def plan(config: RunConfig, session: Session) -> Start:
    if config.resume:
        return _continued(config, session)
    origin = Origin(os.fspath(config.init_from), config.trust) if config.init_from else None
    command = Command("fit", config.arguments([origin.recipe_for(config)] if origin else []))
    options = command.config
    if options.ckpt_path:
        raise UserError("Give --ckpt_path on the command line, not in a config file.")
    if options.trainer.fast_dev_run:
        return Start(command, Path(session.resources.enter_context(TemporaryDirectory())), origin=origin)
    folder = Path(options.run_dir).expanduser() if options.run_dir else None
    session.attempt = Attempt(config.arguments())
    folder = (earlier := session.attempt.earlier_run(folder)) or folder
    if earlier and (earlier / CONFIG).is_file():
        log.info("SLURM job %s was requeued, and continues %s.", session.attempt.job, earlier)
        trust = options.trust or _names_nothing_else(earlier, command)
        return _continued(RunConfig(resume=earlier, trust=trust), session)
    if folder and is_first_rank():
        session.lock(folder)
        require_unused(folder)
    return Start(command, folder, origin=origin)


def _names_nothing_else(folder: Path, command: Command) -> bool:
    """Whether the folder's config is the command's own, whose classes the user has asked for."""
    stored, typed = dotted(read_config(latest(folder, CONFIG))), dotted(command.plain())
    return all(typed.get(key) == value for key, value in stored.items() if key not in _SETTLED_AT_START)


def _continued(config: RunConfig, session: Session) -> Start:
    folder = folder_to_resume(config.resume or "")
    if is_first_rank():
        session.lock(folder)
    return Start(*resumed(config))


def prepare(start: Start) -> tuple[Model, TextDataModule]:
    command, options = start.command, start.command.config
    _check(command, resuming=start.checkpoint is not None)
    command.choose_precision()
    model, data = command.build()
    if "val" not in data.corpus.splits:
        _check_fixed_schedule(options, model)
    if options.init_from:
        start.origin = start.origin or Origin(options.init_from, options.trust)
        start.origin.lend_vocabulary(model, data)
    if options.teacher:
        teaching = Teaching(**{name: options[name] for name in TEACHING})
        device, bf16 = _teachers_device(options.trainer), str(options.trainer.precision).startswith("bf16")
        distilled, start.teacher = build_distillation_set(teaching, data, options.trust, device, bf16)
        data.teach(distilled)
    describe_data(data)
    if start.checkpoint:
        _restore(model, data, start.checkpoint, options.trainer.max_epochs)
    model.build(data)
    if start.origin and not start.checkpoint:
        start.origin.lend_weights(model)
    command.use_own_optimizer()
    return model, data


def _check(command: Command, resuming: bool) -> None:
    options = command.config
    if options.patience is not None and options.patience < 1:
        raise UserError("--patience must be at least 1, or null to turn early stopping off.")
    if not (options.checkpoint_minutes or 0) >= 0:
        raise UserError("--checkpoint_minutes must be at least 0, or null to save only at the end of an epoch.")
    if options.trainer.enable_checkpointing is False:
        raise UserError("--trainer.enable_checkpointing must stay on: `fit` scores and keeps the best checkpoint.")
    if not options.teacher and (idle := [key for key in TEACHING if options[key] != command.parser.get_default(key)]):
        raise UserError(f"--{idle[0]} needs --teacher, a trained run to learn from.")
    if options.get("lr_scheduler") and not options.get("optimizer"):
        if not resuming:
            raise UserError("--lr_scheduler needs --optimizer. The model's own optimiser follows --model.schedule.")
        log.warning("This run's --lr_scheduler has no --optimizer, and so has never had any effect.")


def _teachers_device(trainer: Any) -> torch.device:
    if trainer.accelerator not in ("auto", "gpu", "cuda") or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", trainer.devices[0] if isinstance(trainer.devices, list) else 0)


def _check_fixed_schedule(options: Any, model: Model) -> None:
    trainer, none = options.trainer, "With --data.val_fraction 0 there is no validation"
    if model.options.schedule == "plateau":
        raise UserError(f"{none} for --model.schedule plateau to follow. Use linear, cosine or constant.")
    if model.by_gradient and trainer.max_epochs in (None, -1) and trainer.max_steps < 0 and not trainer.max_time:
        raise UserError(f"{none} to stop the run. Set --trainer.max_epochs.")


def _restore(model: Model, data: TextDataModule, checkpoint: Path, max_epochs: int | None) -> None:
    """Build the saved layers around the live schema, which has the rows that last.ckpt leaves out."""
    saved = read_checkpoint(checkpoint)
    if max_epochs is not None and 0 <= max_epochs <= saved["epoch"]:
        raise UserError(f"--trainer.max_epochs {max_epochs} is below the {saved['epoch'] + 1} epochs already trained.")
    model.restore(saved[CHECKPOINT_KEY])
    if (
        model.schema.distillation_key != data.schema.distillation_key
        and model.schema.fingerprint == data.schema.fingerprint
    ):
        raise UserError(
            f"The teacher or the unlabelled text is not what {checkpoint.parent} began with. "
            "Restore them, or start a new run."
        )
    if not model.schema.matches(data.schema):
        raise UserError(
            f"{data.corpus.name} or its vectors have changed since {checkpoint.parent} was trained. "
            "Restore them, or start a new run."
        )
    model.schema.extra_vectors = data.schema.extra_vectors
