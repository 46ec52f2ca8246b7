"""Catch a misspelt option of `fit`, `validate` or `test` at once, from the manifest, before torch is imported.

It refuses only what is certainly wrong and has a likely correction. The real parser judges everything else.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path

import yaml

from lightning_text.config.manifest import option_names
from lightning_text.config.run_config import split_flags
from lightning_text.errors import UserError
from lightning_text.store.files import shipped

_PACKAGE = Path(__file__).parents[1]
_OF_THE_PARSER = ("help", "config", "print_config", "optimizer", "lr_scheduler")
_OF_ANY_GROUP = ("help", "class_path", "init_args", "dict_kwargs")
_GROUPS = ("trainer", "data", "model")


def refuse_misspelt(command: str, argv: Sequence[str]) -> None:
    flags = [word[2:].partition("=")[0].partition(":")[0].removesuffix("+") for word in argv if word.startswith("--")]
    files = [value for flag, value in pairwise(split_flags(argv)) if flag in ("--config", "-c")]
    configs = {path: _read(path) for path in files}
    # Only the shipped models' options are known here.
    classes = [
        str(config["model"].get("class_path", ""))
        for config in configs.values()
        if isinstance(config.get("model"), dict)
    ]
    named = list(filter(None, classes))
    ours = named and all(name.startswith("lightning_text.models.") for name in named)
    ours = ours and all(configs.values()) and not {"model", "model.class_path"} & set(flags)
    places = {"": flags} | {f"{path}: ": list(_keys(config)) for path, config in configs.items()}
    for place, keys in places.items():
        for key in keys:
            group, name = _parts(key)
            if group == "model" and not ours:
                continue
            known = _options(group)
            if any(option.startswith(name) for option in known):  # The parser takes abbreviations.
                continue
            if (close := get_close_matches(name, known, 1)) and not (group and _is_in_source(name)):
                dashes = "" if place else "--"
                meant = f"{group}.{close[0]}" if group else close[0]
                raise UserError(
                    f"{place}There is no option {dashes}{key}. Did you mean {dashes}{meant}? "
                    f"`lt-run {command} --help` lists the options."
                )


def _parts(key: str) -> tuple[str, str]:
    first, *rest = key.replace(".init_args.", ".").split(".")
    return (first, rest[0]) if first in _GROUPS and rest else ("", first)


def _read(path: str) -> dict:
    with suppress(UserError, OSError, ValueError, yaml.YAMLError):
        if (file := shipped(path)).is_file() and isinstance(config := yaml.safe_load(file.read_bytes()), dict):
            return config
    return {}


def _keys(config: dict) -> Iterator[str]:
    for key, value in config.items():
        inner = value if key in _GROUPS and isinstance(value, dict) else {}
        arguments = inner.get("init_args")
        yield str(key).removesuffix("+")
        for name in (*inner, *(arguments if isinstance(arguments, dict) else ())):
            yield f"{key}.{name}".removesuffix("+")


def _options(group: str) -> list[str]:
    return [*(_OF_ANY_GROUP if group else (*_OF_THE_PARSER, *_GROUPS)), *option_names(group)]


def _is_in_source(name: str) -> bool:
    """Whether a constructor may have gained this option since the manifest was written."""
    files = [_PACKAGE / "data/modules.py", *_PACKAGE.glob("models/*.py")]
    return any(re.search(rf"\b{re.escape(name)}: ".encode(), file.read_bytes()) for file in files)
