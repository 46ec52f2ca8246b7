"""The values of options that a run is too old to have. Read from the source, so as not to import torch."""

import ast
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lightning_text.store.migrations import BEFORE_THEY_EXISTED, Defaults, flat_defaults

PACKAGE = Path(__file__).parents[2]
_BASES = ("TextModel", "PairModel")  # A class of the user's own gets its newer options from these and their bases.


@cache
def unstated(class_path: str) -> dict[str, Any]:
    today = declared(class_path)
    return flat_defaults(today) | flat_defaults({owner: BEFORE_THEY_EXISTED.get(owner, {}) for owner in today})


def declared(class_path: str) -> Defaults:
    """Today's defaults for a run of this model class, apart from Lightning's own."""
    classes, name = _classes("models/*.py"), class_path.rpartition(".")[2]

    def lineage(names: list[str]) -> list[str]:
        known = [name for name in names if name in classes]
        return [each for name in known for each in (*lineage(list(map(ast.unparse, classes[name].bases))), name)]

    ours = class_path.startswith("lightning_text.") and name in classes
    models = {owner: _parameters(classes[owner]) for owner in lineage([name] if ours else list(_BASES))}
    return {"": _flags(), "trainer": {}, "data": _parameters(_classes("data/modules.py")["TextDataModule"]), **models}


@cache
def _classes(pattern: str) -> dict[str, ast.ClassDef]:
    nodes = (node for path in PACKAGE.glob(pattern) for node in ast.parse(path.read_bytes()).body)
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}


def _parameters(cls: ast.ClassDef) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for init in (node.args for node in cls.body if isinstance(node, ast.FunctionDef) and node.name == "__init__"):
        pairs = [*zip(reversed(init.args), reversed(init.defaults)), *zip(init.kwonlyargs, init.kw_defaults)]
        for parameter, default in pairs:
            found |= _literal(parameter.arg, default)
    return found


@cache
def _flags() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for node in ast.walk(_classes("training/command.py")["Command"]):
        if isinstance(node, ast.Call) and node.args and (flag := ast.unparse(node.args[0])).startswith("'--"):
            given = {keyword.arg: keyword.value for keyword in node.keywords}
            found |= _literal(flag.strip("'-"), given.get("default"))
    return found


def _literal(name: str, default: Any) -> dict[str, Any]:
    """The value as a config.yaml holds it; nothing if it takes running code to know."""
    with suppress(ValueError):
        value = ast.literal_eval(default)
        return {name: list(value) if isinstance(value, tuple) else value}
    return {}
