"""The shipped models, found by reading this package's source so that listing them does not import torch.

A class in this folder that assigns `name` is a model; it inherits `tasks` as it does at run time.
"""

import ast
import importlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError

TASK_KINDS = ("classification", "multilabel", "nli", "paraphrase", "qa", "regression", "pair_regression")


@dataclass(frozen=True)
class Entry:
    name: str
    module: str
    class_name: str
    summary: str
    tasks: tuple[str, ...]
    baseline: bool

    @property
    def config(self) -> str:
        return f"configs/{self.name}.yaml"

    @property
    def class_path(self) -> str:
        return f"{self.module}.{self.class_name}"

    def load(self) -> Any:
        return getattr(importlib.import_module(self.module), self.class_name)


@cache
def registry() -> dict[str, Entry]:
    classes = {
        node.name: (path.stem, node)
        for path in Path(__file__).parent.glob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    }

    def inherited(node: ast.ClassDef, attribute: str) -> Any:
        own = _assigned(node, attribute)
        parents = [classes[base.id][1] for base in node.bases if isinstance(base, ast.Name) and base.id in classes]
        return inherited(parents[0], attribute) if own is None and parents else own

    entries = [
        Entry(
            name,
            f"{__package__}.{module}",
            node.name,
            (ast.get_docstring(node) or "").partition("\n")[0],
            inherited(node, "tasks"),
            inherited(node, "baseline"),
        )
        for module, node in classes.values()
        if (name := _assigned(node, "name"))
    ]
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}


def find_model(name: str) -> Entry:
    if name not in registry():
        raise UserError(f"There is no model '{name}'. The models are: {', '.join(registry())}.")
    return registry()[name]


def _assigned(node: ast.ClassDef, attribute: str) -> Any:
    for statement in node.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Name) and target.id == attribute:
                return ast.literal_eval(statement.value)
    return None
