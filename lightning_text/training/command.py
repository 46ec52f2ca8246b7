"""The LightningCLI behind `fit`, `validate` and `test`: arguments and YAML in, a model, data and Trainer out."""

import logging
import sys
import warnings
from argparse import ArgumentError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
import yaml
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.callbacks.timer import Interval
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from lightning_text.config.run_config import flag_value as flag_value
from lightning_text.config.run_config import split_flags
from lightning_text.config.run_config import trusts as trusts
from lightning_text.data.catalogue import NAMES
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.ops.kernels import has_fast_bf16
from lightning_text.store.files import shipped
from lightning_text.training.checkpoints import AtomicCheckpointIO
from lightning_text.training.progress import StderrProgress
from lightning_text.training.trainer import RunTrainer
from lightning_text.training.trainer_checks import Monitors, check_options, check_trainer, warn_of_idle_options

_TRAINER_DEFAULTS = {"max_epochs": 10, "devices": 1, "num_sanity_val_steps": 0, "enable_model_summary": False}
# Where and how this one command runs; not part of the recipe that a run folder keeps.
NOT_SAVED = ("config", "ckpt_path", "run_dir", "trust")
OTHER_FILES = ("init_from", "teacher", "unlabelled")  # Paths at a config's top level
TEACHING = ("teacher", "unlabelled", "teacher_copies", "teacher_temperature", "teacher_label_weight")
_CHECKPOINT_MINUTES = 30.0
_PER_DATASET = (
    *("task", "multilabel", "phrases", "encoding", "label_delimiter", "time_format", "decimal_mark"),
    *("folds", "val_folds", "fold", "max_train_rows", "max_held_out_rows"),
)
_EXPECTED_WARNINGS = (
    "LightningCLI's args parameter",
    ".*is smaller than the logging interval",
    r".*Using `DistributedSampler` with the dataloaders",  # Our loaders count each row once.
    r".*module\(s\) in eval mode",
    r".*isinstance\(treespec, LeafSpec\)",
    ".*but have no logger configured",
    ".*WeightAveraging doesn't support sharding",
)
# The default of Timer's `interval` is this kind of string.
yaml.SafeDumper.add_representer(Interval, lambda dumper, interval: dumper.represent_str(interval.value))


class Command(LightningCLI):
    """Parses and checks; nothing is loaded or built until `build`."""

    def __init__(self, name: str, argv: Sequence[str]) -> None:
        self.name = name
        self.changed: list[str] = []  # When a run is resumed, the options that differ from its own
        logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
        logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
        for asked_for in (
            "profilers",
            "callbacks.model_summary",
            "callbacks.early_stopping",
        ):  # They report by log.
            logging.getLogger(f"pytorch_lightning.{asked_for}").setLevel(logging.INFO)
        for message in _EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            super().__init__(
                Model,
                TextDataModule,
                subclass_mode_model=True,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_kwargs={"prog": f"lt-run {name}", "description": None, "exit_on_error": False},
                args=_with_shipped_configs(argv),
                run=False,
                load_from_checkpoint_support=False,  # It would write importable names into checkpoints.
            )
        except ArgumentError as error:
            raise UserError(f"{error}\n`lt-run {name} --help` lists the options.") from error
        except UnicodeDecodeError as error:  # jsonargparse reads files in the locale's encoding.
            raise UserError(
                f"A config file is not {error.encoding} text. Save it as UTF-8, and run in a UTF-8 locale."
            ) from error

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        with _importing_from_here():
            super().parse_arguments(parser, args)

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(pl.Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in self.trainer_defaults.items()})
        parser.add_lightning_class_args(Model, "model", subclass_mode=True, required=False)
        parser.add_lightning_class_args(TextDataModule, "data")

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--ckpt_path", type=str | None, help="A run folder or checkpoint: to resume with fit, or to score.")
        add("--init_from", type=str | None, help="Start from this trained run, with a new head if the labels differ.")
        add("--trust", type=bool, default=False, help="Import classes of other packages that the run names.")
        add("--run_dir", type=str | None, help="The new run folder. Default: runs/<model>-<dataset>-<time>.")
        add("--test", type=bool, default=True, help="Score the best checkpoint on test. Turn it off while tuning.")
        add("--monitor", type=str | None, help="The validation metric that picks the best checkpoint.")
        add("--metrics", type=list[str | dict[str, Any]] | None, help="Also report these metrics of torchmetrics.")
        add("--patience", type=int | None, default=5, help="Stop after this many validations with no new best.")
        add(
            "--checkpoint_minutes",
            type=float | None,
            default=_CHECKPOINT_MINUTES,
            help="Also save last.ckpt within an epoch, this long after it was last saved.",
        )
        add("--wandb", type=bool, default=True, help="Log to Weights & Biases; offline when there is no login.")
        add("--wandb_project", type=str | None, help="The W&B project. Default: WANDB_PROJECT, or lightning_text.")
        add("--wandb_text", type=bool, default=False, help="Let the table of worst errors quote your own files.")
        add("--wandb_checkpoint", type=bool, default=False, help="Log best.ckpt as a W&B artifact.")
        if self.name != "fit":
            add("--out_of_scope_label", type=str | None, help="Rows with this label are those to get no answer.")
            return
        add("--teacher", type=str | None, help="Learn from this run's answers. It must have the same labels.")
        add("--unlabelled", type=str | None, help="More text for the teacher to label, as `predict --input` takes it.")
        add(
            "--teacher_copies",
            type=float | None,
            help="Altered copies of each training row for the teacher to label. Default: 30, or 50,000 rows in all.",
        )
        add("--teacher_temperature", type=float, default=2.0, help="Softens the teacher's and the student's logits.")
        add(
            "--teacher_label_weight", type=float, default=0.5, help="The true label's share of a training row's target."
        )

    def instantiate_classes(self) -> None:
        """Put off until `build`, so that a config can be checked without loading anything."""

    def plain(self) -> dict[str, Any]:
        """The whole config as plain values that `fit --config` takes."""
        try:
            config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False, format="yaml"))
        except ValueError as error:
            raise UserError(f"An option is not a plain value, so a run's config cannot keep it: {error}") from error
        kept = {key: value for key, value in config.items() if key not in NOT_SAVED and value is not None}
        kept |= {"patience": self.config.patience, "checkpoint_minutes": self.config.checkpoint_minutes}
        if kept["checkpoint_minutes"] == _CHECKPOINT_MINUTES:
            del kept["checkpoint_minutes"]  # Stored studies and suites know their runs by configs that lack it.
        return kept if self.config.get("teacher") else {key: kept[key] for key in kept if key not in TEACHING}

    def build(self, model: Model | None = None, reader: Any = None) -> tuple[Model, TextDataModule]:
        """The model (`model`, if given) and the DataModule of the data's task, which follows `reader` or the model."""
        if model is None and not self.config.get("model"):
            raise UserError("Name a model with --config, such as --config configs/han.yaml (see `lt-run list models`).")
        for key in ("dataset", "vectors"):  # So that the run can be resumed and scored from any folder
            self.config.data[key] = absolute_if_path(self.config.data[key], key)
        for key in (key for key in OTHER_FILES if self.config.get(key)):
            self.config[key] = absolute_if_path(self.config[key], key)
        self.instantiate()
        self.model = model or self.config_init.model
        self.config_init.data.follow(reader or self.model)
        return self.model, self.config_init.data.specialised()

    def instantiate(self) -> None:
        """Call the constructors, which check the options' ranges. No data is read and no layer is made."""
        try:
            self.config_init = self.parser.instantiate(self.config)
        except (ValueError, TypeError, MisconfigurationException) as error:
            cause = error.__cause__  # jsonargparse wraps a constructor's error in a dump of the whole config.
            raise UserError(str(cause if isinstance(cause, UserError) else error)) from error

    def use_own_optimizer(self) -> None:
        """Apply LightningCLI's `--optimizer` and `--lr_scheduler`, which need the model's layers to exist."""
        self._add_configure_optimizers_method_to_model(None)

    def choose_precision(self) -> None:
        """Train in bf16 where the hardware has it, unless the config says otherwise."""
        options = self.config.trainer
        if options.precision is None and not options.plugins:
            on_gpu = options.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
            on_cpu = options.accelerator == "cpu" or (options.accelerator == "auto" and not torch.mps.is_available())
            bf16 = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else on_cpu and has_fast_bf16()
            options.precision = "bf16-mixed" if bf16 else "32-true"

    def new_trainer(self, callbacks: Sequence[pl.Callback] = (), loggers: Sequence[Any] = ()) -> RunTrainer:
        options = dict(self.config_init.trainer)
        callbacks = [Monitors(), *_listed(options["callbacks"]), *callbacks]
        check_options(options, callbacks)
        if options["enable_progress_bar"] is not False and not any(isinstance(c, ProgressBar) for c in callbacks):
            callbacks.append(StderrProgress())
        options |= {
            "callbacks": callbacks,
            "logger": [] if options["logger"] is False else [*_listed(options["logger"]), *loggers],
            "plugins": [*_listed(options["plugins"]), AtomicCheckpointIO()],
            "use_distributed_sampler": False,
        }
        options["logger"] = options["logger"] or False
        try:
            trainer = RunTrainer(**options)
        except (MisconfigurationException, ValueError, TypeError, ImportError, RuntimeError) as error:
            raise trainer_error(error) from error
        check_trainer(trainer)
        if trainer.is_global_zero:
            warn_of_idle_options(self.config_init.trainer, trainer)
        return trainer


def for_other_data(options: dict[str, Any], dataset: str | None) -> dict[str, Any]:
    """A run's data options, less those that describe its own dataset if `dataset` is another."""
    if absolute_if_path(dataset, "dataset") in (None, options.get("dataset")):
        return options
    return {key: value for key, value in options.items() if key not in _PER_DATASET and "_column" not in key}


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


def trainer_error(error: Exception) -> UserError:
    return UserError(f"The --trainer options do not work here: {error}")


def absolute_if_path(value: str | None, key: str) -> str | None:
    if not value or (key == "dataset" and value in NAMES) or not Path(value).expanduser().exists():
        return value
    return str(Path(value).expanduser().absolute())


def _listed(value: Any) -> list[Any]:
    return [] if value is None or value is True else value if isinstance(value, list) else [value]
