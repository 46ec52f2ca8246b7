"""Refuse a wrong key or range before any trial runs."""

from collections.abc import Callable, Iterator, Sequence

import torch

from lightning_text.config.run_config import RunConfig
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.experiments.sweep.configs import MISSING, value_at
from lightning_text.experiments.sweep.space import CONFIG, Parameter, Values, active, without
from lightning_text.models.base import Model
from lightning_text.training.command import Command

# Varying these would score trials on different rows, or train one trial on another's test rows.
_SPLITTING = ("dataset", "task", "val_fraction", "test_fraction", "split_seed", "folds", "fold", "multilabel")
_LABELLING = ("label_column", "group_column", "split_column", "time_column", "time_format", "label_delimiter")
_UNSEARCHABLE = {"data", "monitor", "test", "run_dir", "ckpt_path", "trainer.limit_val_batches"} | {
    f"data.{name}" for name in (*_SPLITTING, *_LABELLING, "val_folds", "max_held_out_rows")
}


def require_searchable(space: Sequence[Parameter]) -> None:
    if refused := [parameter.key for parameter in space if parameter.key in _UNSEARCHABLE]:
        raise UserError(f"space: {refused[0]} cannot be searched: all trials must be scored alike. Put it in `set`.")


def checked(argv: RunConfig | Sequence[str]) -> Command:
    """The parsed command, once the model, the DataModule and a Trainer have accepted their options. Loads nothing."""
    command = Command("fit", argv.arguments() if isinstance(argv, RunConfig) else argv)
    config = command.config
    if not config.get("model"):
        raise UserError("The sweep names no model. Give it a base config, such as `config: configs/han.yaml`.")
    if config.run_dir or config.ckpt_path:
        raise UserError("A sweep starts each trial afresh in a folder of its own: remove ckpt_path and run_dir.")
    if config.patience is not None and config.patience < 1:
        raise UserError("patience must be at least 1, or null to turn early stopping off.")
    command.instantiate()
    for key, value in {"accelerator": "cpu", "devices": 1, "strategy": "auto", "precision": None}.items():
        command.config_init.trainer[key] = value  # The real devices may be on other machines.
    command.new_trainer()
    return command


def check_space(
    parameters: Sequence[Parameter], base: Values, at: Callable[[Values], RunConfig], schema: Schema
) -> None:
    """Values that only clash with each other are let through: they fail just their own trials."""
    space = without(parameters, base)
    for values in _probes(space):
        if _fault(base | values, at, schema):
            for parameter in active(space, values):
                few = base | {key: values[key] for key in (*parameter.when, parameter.key)}
                if fault := _fault(few, at, schema):
                    shown = " with ".join(f"{key} = {value}" for key, value in reversed(few.items()))
                    raise UserError(f"space: {shown} does not work. {fault}")


def _probes(space: Sequence[Parameter]) -> Iterator[Values]:
    """Points that between them hold both ends of every range and every choice. Few, because parsing is slow."""
    untried = {parameter.name: list(parameter.extremes()) for parameter in space}
    for target in space:
        wanted = {key: allowed[0] for key, allowed in target.when.items()}
        for parameter in reversed(space):  # A condition's key may have conditions of its own.
            if parameter.key in wanted and parameter.holds(wanted[parameter.key]):
                wanted = {key: allowed[0] for key, allowed in parameter.when.items()} | wanted
        for _ in range(len(untried[target.name])):
            values: Values = {}
            for parameter in space:
                if parameter.applies(values):
                    queue = untried[parameter.name] or list(parameter.extremes())
                    values[parameter.key] = wanted[parameter.key] if parameter.key in wanted else queue.pop(0)
            yield values


def _fault(values: Values, at: Callable[[Values], RunConfig], schema: Schema) -> str | None:
    try:
        command = checked(at(values))
        if "data.vectors" not in values:  # They would change the schema.
            _sketch_layers(command.config_init.model, schema)
    except UserError as error:
        return str(error)
    # The parser takes abbreviations, which would get round the list of unsearchable keys.
    config = command.config.as_dict()
    unknown = [key for key in values if key != CONFIG and value_at(config, key) is MISSING]
    return f"There is no config key {unknown[0]}." if unknown else None


def _sketch_layers(model: Model, schema: Schema) -> None:
    """Some options are refused only once the data is known. Build the layers with no storage, to hear of those."""
    model.schema = schema
    try:
        with torch.device("meta"):
            model.assets, model.task = {}, model.build_task()
            model.build_layers()
    except Exception as error:  # Not every model can be built without its assets, which says nothing of the options.
        if isinstance(error, UserError):
            raise
