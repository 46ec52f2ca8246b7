"""Config keys as command-line flags, and back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from lightning_text.experiments.sweep.space import CONFIG, Values, plain_key
from lightning_text.experiments.sweep.spec import read_yaml

MISSING = object()


def flags(values: Mapping[str, Any]) -> list[str]:
    return [
        f"--{plain_key(key)}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for key, value in values.items()
        if key != CONFIG
    ]


def flagged(argv: Sequence[str]) -> Values:
    """The keys that a command line sets, with their values."""
    values = {}
    for word, following in zip(argv, [*argv[1:], ""]):
        if word.startswith("--") and not word.startswith("--config"):
            key, equals, text = word.partition("=")
            try:
                values[plain_key(key)] = read_yaml(text if equals else following)
            except yaml.YAMLError:
                values[plain_key(key)] = text if equals else following
    return values


def value_at(config: Any, key: str) -> Any:
    """A dotted key's value in a plain config, or MISSING."""
    for part in key.split("."):
        if not isinstance(config, Mapping):
            return MISSING
        config = config.get(part, config.get("init_args", {}).get(part, MISSING))
    return config
