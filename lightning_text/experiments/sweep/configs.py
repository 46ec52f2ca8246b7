"""What a run's layers set, and what is left to the defaults."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from lightning_text.config.run_config import Layer, Typed, split_flags
from lightning_text.experiments.sweep.space import CONFIG, Values, plain_key
from lightning_text.experiments.yaml_files import read_file, read_yaml
from lightning_text.store.run_files import dotted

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


def left_to_default(options: Mapping[str, Any], layers: Sequence[Layer]) -> list[str]:
    """Those of these resolved options that none of the layers sets."""
    given = [set_one_by_one(layers), *(read_file(layer) or {} for layer in layers if isinstance(layer, str | Path))]
    given += [layer for layer in layers if isinstance(layer, Mapping)]
    stated = {plain_key(key).rstrip("+") for each in given for key in dotted(dict(each), nulls=True)} - {"model"}
    starts = tuple(stated - options.keys())  # An abbreviation, or a group such as --optimizer
    return [key for key in options if key not in stated and not key.startswith(starts)]


def value_at(config: Any, key: str) -> Any:
    """A dotted key's value in a plain config, or MISSING."""
    for part in key.split("."):
        if not isinstance(config, Mapping):
            return MISSING
        config = config.get(part, config.get("init_args", {}).get(part, MISSING))
    return config
