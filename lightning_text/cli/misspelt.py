"""Catch a misspelt option of `fit`, `validate` or `test` at once, by reading source files rather than importing torch.

It refuses only what is certainly wrong and has a likely correction. The real parser judges everything else.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import yaml

from lightning_text.config.run_config import split_flags
from lightning_text.errors import UserError
from lightning_text.store.files import shipped

_PACKAGE = Path(__file__).parents[1]
_LIGHTNINGS = ("help", "config", "print_config", "seed_everything", "optimizer", "lr_scheduler")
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
            # The parser takes abbreviations.
            if not any(option.startswith(name) for option in known) and (close := get_close_matches(name, known, 1)):
                meant = f"{'' if place else '--'}{group}{'.' * bool(group)}{close[0]}"
                raise UserError(
                    f"{place}There is no option {'' if place else '--'}{key}. Did you mean {meant}? "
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


@cache
def _options(group: str) -> list[str]:
    if not group:
        words = (node.value for node in _nodes(_PACKAGE / "training/command.py") if isinstance(node, ast.Constant))
        return [
            *_LIGHTNINGS,
            *_GROUPS,
            *(word[2:] for word in words if isinstance(word, str) and word[:2] == "--" and " " not in word),
        ]
    lightning = find_spec("pytorch_lightning")
    assert lightning and lightning.origin
    files = {
        "trainer": [Path(lightning.origin).with_name("trainer") / "trainer.py"],
        "data": [_PACKAGE / "data/modules.py"],
        "model": sorted((_PACKAGE / "models").glob("*.py")),
    }[group]
    found = (
        node for file in files for node in _nodes(file) if isinstance(node, ast.FunctionDef) and node.name == "__init__"
    )
    return [*_OF_ANY_GROUP, *(each.arg for node in found for each in (*node.args.args[1:], *node.args.kwonlyargs))]


def _nodes(file: Path) -> Iterator[ast.AST]:
    return ast.walk(ast.parse(file.read_bytes()))
