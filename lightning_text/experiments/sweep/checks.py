"""Refuse a wrong key or range before any trial runs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.config.traits import Trait, has
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.experiments.identity import Record
from lightning_text.experiments.sweep.configs import MISSING, value_at
from lightning_text.experiments.sweep.space import CONFIG, Parameter, Values, active, without
from lightning_text.models.base import Model
from lightning_text.training.building import instantiate, new_trainer
from lightning_text.training.start import resolve


class Checked(NamedTuple):
    """A config that the model, the DataModule and a Trainer have accepted. No data has been read."""

    config: RunConfig
    settings: Settings
    model: Model


def require_searchable(space: Sequence[Parameter]) -> None:
    if refused := [parameter.key for parameter in space if has(parameter.key, Trait.UNSEARCHABLE)]:
        raise UserError(f"space: {refused[0]} cannot be searched: all trials must be scored alike. Put it in `set`.")


def checked(config: RunConfig) -> Checked:
    settings = resolve(config)
    if "model.class_path" not in settings:
        raise UserError("The sweep names no model. Give it a base config, such as `config: configs/han.yaml`.")
    if settings["run_dir"] or settings["ckpt_path"]:
        raise UserError("A sweep starts each trial afresh in a folder of its own: remove ckpt_path and run_dir.")
    if settings["patience"] is not None and settings["patience"] < 1:
        raise UserError("patience must be at least 1, or null to turn early stopping off.")
    parts = instantiate(settings)
    # The real devices may be on other machines.
    new_trainer(parts.trainer_options | {"accelerator": "cpu", "devices": 1, "strategy": "auto", "precision": None})
    return Checked(config, settings, parts.model)


def checked_as_begun(config: RunConfig, begun: Record, prefix: str = "") -> Checked:
    """The same, with the recipes and the default values that an experiment began with."""
    today = checked(begun.with_stored_files(config))
    config = begun.with_stored_defaults(today.config, today.settings, prefix)
    return today if config is today.config else checked(config)


def check_space(
    parameters: Sequence[Parameter], base: Values, at: Callable[[Values], RunConfig], schema: Schema
) -> None:
    """Values that only clash with each other are let through: they fail just their own trials."""
    space = without(parameters, base)
    for values in _probes(space):
        if _error_at(base | values, at, schema):
            for parameter in active(space, values):
                few = base | {key: values[key] for key in (*parameter.when, parameter.key)}
                if error := _error_at(few, at, schema):
                    shown = " with ".join(f"{key} = {value}" for key, value in reversed(few.items()))
                    raise UserError(f"space: {shown} does not work. {error}")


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


def _error_at(values: Values, at: Callable[[Values], RunConfig], schema: Schema) -> str | None:
    try:
        _, settings, model = checked(at(values))
        if "data.vectors" not in values:  # They would change the schema.
            _build_on_meta_device(model, schema)
    except UserError as error:
        return str(error)
    # The parser takes abbreviations, which would get round the list of unsearchable keys.
    known, config = {*settings, CONFIG, "optimizer", "lr_scheduler"}, settings.nested()
    unknown = [key for key in values if key not in known and value_at(config, key) is MISSING]
    return f"There is no config key {unknown[0]}." if unknown else None


def _build_on_meta_device(model: Model, schema: Schema) -> None:
    """Some options are refused only once the data is known. Build the layers with no storage, to hear of those."""
    model.schema = schema
    try:
        with torch.device("meta"):
            model.assets, model.task = {}, model.build_task()
            model.build_layers()
    except Exception as error:  # Not every model can be built without its assets, which says nothing of the options.
        if isinstance(error, UserError):
            raise
