"""Lightning's parser for `fit`, `validate` and `test`: arguments and YAML in, `Settings` out."""

import sys
import warnings
from argparse import ArgumentError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from jsonargparse import ActionConfigFile, Namespace
from pytorch_lightning.callbacks.timer import Interval
from pytorch_lightning.cli import LightningArgumentParser, LRSchedulerTypeTuple
from torch.optim import Optimizer

from lightning_text.config.run_config import split_flags
from lightning_text.config.settings import Settings
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.store.files import shipped

_NOT_DUMPED = "Unable to serialize instance"
_TRAINER_DEFAULTS = {"max_epochs": 10, "devices": 1, "num_sanity_val_steps": 0, "enable_model_summary": False}
# The default of Timer's `interval` is this kind of string.
yaml.SafeDumper.add_representer(Interval, lambda dumper, interval: dumper.represent_str(interval.value))


def parse(argv: Sequence[str], command: str = "fit") -> Settings:
    """Merge a command's arguments over the defaults, and check their types. Nothing is loaded or built."""
    with parsing(command) as reader:
        parsed = reader.parse_args(_with_shipped_configs(argv))
    if parsed.seed_everything is True:
        parsed.seed_everything = pl.seed_everything(verbose=False)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", rf"\s*{_NOT_DUMPED}")
            text = reader.dump(parsed, skip_unset=False, skip_validation=True, format="yaml")
    except ValueError as error:
        raise UserError(f"An option is not a plain value, so a run's config cannot keep it: {error}") from error
    return Settings.from_nested(_repaired(yaml.safe_load(text), parsed))


def _repaired(dumped: Any, parsed: Any) -> Any:
    """Undo jsonargparse's placeholders. It writes one for text in a `Callable | str`, and for a default object."""
    if isinstance(dumped, list) and isinstance(parsed, list):
        return list(map(_repaired, dumped, parsed))
    if not (isinstance(dumped, dict) and isinstance(parsed, dict | Namespace)):
        return dumped
    repaired = {}
    for key, value in dumped.items():
        if not (isinstance(value, str) and value.startswith(_NOT_DUMPED)):
            repaired[key] = _repaired(value, parsed.get(key))
        elif isinstance(parsed[key], str):
            repaired[key] = parsed[key]
    return repaired


@contextmanager
def parsing(command: str) -> Iterator[LightningArgumentParser]:
    """A command's parser, with its errors turned into messages for the user."""
    try:
        with _importing_from_here():
            yield parser(command)
    except ArgumentError as error:
        raise UserError(f"{error}\n`lt-run {command} --help` lists the options.") from error
    except UnicodeDecodeError as error:  # jsonargparse reads files in the locale's encoding.
        raise UserError(
            f"A config file is not {error.encoding} text. Save it as UTF-8, and run in a UTF-8 locale."
        ) from error


@cache
def parser(command: str) -> LightningArgumentParser:
    """The options of a LightningCLI, and ours."""
    made = LightningArgumentParser(
        prog=f"lt-run {command}",
        description=None,  # type: ignore[arg-type]
        exit_on_error=False,
        dump_header=[f"pytorch_lightning=={pl.__version__}"],
    )
    made.add_argument("-c", "--config", action=ActionConfigFile, help="A config file, in YAML or JSON.")
    made.add_argument("--seed_everything", type=bool | int, default=0, help="The seed of the training.")
    made.add_lightning_class_args(pl.Trainer, "trainer")
    made.set_defaults({f"trainer.{key}": value for key, value in _TRAINER_DEFAULTS.items()})
    made.add_lightning_class_args(Model, "model", subclass_mode=True, required=False)
    made.add_lightning_class_args(TextDataModule, "data")
    _add_our_options(made, command)
    made.add_optimizer_args((Optimizer,))
    made.add_lr_scheduler_args(LRSchedulerTypeTuple)
    return made


def _add_our_options(parser: LightningArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("--ckpt_path", type=str | None, help="A run folder or checkpoint: to resume with fit, or to score.")
    add("--init_from", type=str | None, help="Start from this trained run, with a new head if the labels differ.")
    add("--trust", type=bool, default=False, help="Import classes of other packages that the run names.")
    add("--run_dir", type=str | None, help="The new run folder. Default: runs/<model>-<dataset>-<time>.")
    add("--test", type=bool, default=True, help="Score the best checkpoint on test. Turn it off while tuning.")
    add("--monitor", type=str | None, help="The validation metric that picks the best checkpoint.")
    add(
        "--metrics",
        type=list[str | dict[str, Any]] | None,
        help="Also report these metrics of torchmetrics, as in '[AUROC, {metric: FBetaScore, beta: 2.0}]'.",
    )
    add("--patience", type=int | None, default=5, help="Stop after this many validations with no new best.")
    add(
        "--checkpoint_minutes",
        type=float | None,
        default=30.0,
        help="Also save last.ckpt within an epoch, this long after it was last saved.",
    )
    add("--wandb", type=bool, default=True, help="Log to Weights & Biases; offline when there is no login.")
    add("--wandb_project", type=str | None, help="The W&B project. Default: WANDB_PROJECT, or lightning_text.")
    add("--wandb_text", type=bool, default=False, help="Let the table of worst errors quote your own files.")
    add("--wandb_checkpoint", type=bool, default=False, help="Log best.ckpt as a W&B artifact.")
    if command != "fit":
        add("--out_of_scope_label", type=str | None, help="Rows with this label are those to get no answer.")
        return
    add("--teacher", type=str | None, help="Learn from this run's answers. It must have the same labels.")
    add("--unlabelled", type=str | None, help="More text for a teacher or frozen_encoder, as `predict` reads it.")
    add(
        "--teacher_copies",
        type=float | None,
        help="Altered copies of each training row for the teacher to label. Default: 30, or 50,000 rows in all.",
    )
    add("--teacher_temperature", type=float, default=2.0, help="Softens the teacher's and the student's logits.")
    add("--teacher_label_weight", type=float, default=0.5, help="The true label's share of a training row's target.")


@contextmanager
def _importing_from_here() -> Iterator[None]:
    """The parser changes to a config file's folder to read it, where "" on the import path means that folder."""
    added = {str(Path.cwd())} - set(sys.path) if "" in sys.path else set()
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [entry for entry in sys.path if entry not in added]


def _with_shipped_configs(argv: Sequence[str]) -> list[str]:
    argv = split_flags(argv)
    inline = ("{",)  # A config may also be given as JSON.
    return [
        _config_file(arg) if before in ("--config", "-c") and not arg.startswith(inline) else arg
        for before, arg in zip(["", *argv], argv)
    ]


def _config_file(path: str) -> str:
    file = shipped(path)
    if file.is_file() and not file.stat().st_size:
        raise UserError(f"{path} is empty. configs/han.yaml is an example of a config.")
    return str(file)
