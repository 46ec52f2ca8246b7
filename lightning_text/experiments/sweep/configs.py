"""What a run's layers set, and what is left to the defaults."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from lightning_text.config.run_config import Layer, Typed, split_flags
from lightning_text.experiments.sweep.space import CONFIG, Values, plain_key
from lightning_text.experiments.yaml_files import read_yaml
from lightning_text.store.migrations import GROUPS, Defaults
from lightning_text.store.run_files import dotted
from lightning_text.training.command import Command

MISSING = object()


def options(values: Mapping[str, Any]) -> Values:
    """A point of a space, or a `set`, as a layer."""
    return {plain_key(key): value for key, value in values.items() if key != CONFIG}


def typed_layers(argv: Sequence[str]) -> Iterator[Layer]:
    """A command line, with each config file as a layer of its own."""
    words = split_flags(argv)
    while found := [index for index, word in enumerate(words[:-1]) if word in ("--config", "-c")]:
        yield from (Typed(words[: found[0]]), words[found[0] + 1])
        words = words[found[0] + 2 :]
    yield Typed(words)


def set_one_by_one(layers: Sequence[Layer]) -> Values:
    """The keys that these layers set outside config files, with their values."""
    values: Values = {}
    for layer in layers:
        words = layer.words if isinstance(layer, Typed) else []
        for word, following in zip(words, [*words[1:], ""]):
            if word.startswith("--"):
                key, equals, text = word.partition("=")
                values[key] = text if equals else following
        values |= layer if isinstance(layer, Mapping) else {}
    return {plain_key(key): _as_parsed(value) for key, value in values.items()}


def _as_parsed(value: Any) -> Any:
    try:
        return read_yaml(value) if isinstance(value, str) else value
    except yaml.YAMLError:
        return value


def defaults_of(command: Command) -> Defaults:
    """Today's default for each option of an instantiated command."""
    common = command.parser.get_defaults().as_dict()
    found = {group: common.pop(group) for group in GROUPS[1:]}
    found[""] = dotted({key: value for key, value in common.items() if key not in ("model", CONFIG)}, nulls=True)
    offered = command.config.model.get("init_args") or {}
    for cls in reversed(type(command.config_init.model).__mro__):
        declared = inspect.signature(cls.__init__).parameters if "__init__" in vars(cls) else {}  # type: ignore[misc]
        own = {name: each.default for name, each in declared.items() if each.default is not each.empty}
        if own := {name: value for name, value in own.items() if name in offered}:
            found[cls.__name__ if cls.__module__.startswith("lightning_text.") else repr(cls)] = own
    return as_stored(found)


def as_stored(value: Any) -> Any:
    """What is left of a value once it has been JSON."""
    return json.loads(json.dumps(value, default=str))


def value_at(config: Any, key: str) -> Any:
    """A dotted key's value in a plain config, or MISSING."""
    for part in key.split("."):
        if not isinstance(config, Mapping):
            return MISSING
        config = config.get(part, config.get("init_args", {}).get(part, MISSING))
    return config
