"""The models in this folder. A model is a subclass of `Model` that sets its own `name`.

They are listed from the manifest, so that torch is not imported. A file that the manifest lacks is imported instead.
"""

import importlib
import inspect
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lightning_text.config.manifest import lines_with
from lightning_text.errors import UserError

TASK_KINDS = ("classification", "multilabel", "nli", "paraphrase", "qa", "retrieval", "regression", "pair_regression")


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
    known = {line["module"] for line in lines_with("module")}
    present = modules()
    entries = [entry for entry in shipped_models() if entry.module in present]
    entries += [entry for module in present if module not in known for entry in entries_in(module)]
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}


def find_model(name: str) -> Entry:
    if name not in registry():
        raise UserError(f"There is no model '{name}'. The models are: {', '.join(registry())}.")
    return registry()[name]


def shipped_models() -> list[Entry]:
    models = (line["model"] for line in lines_with("model"))
    return [Entry(**model | {"tasks": tuple(model["tasks"])}) for model in models]


def modules() -> list[str]:
    return sorted(f"{__package__}.{path.stem}" for path in Path(__file__).parent.glob("[!_.]*.py"))


def entries_in(module: str) -> list[Entry]:
    return [
        Entry(cls.name, module, cls.__name__, (cls.__doc__ or "").strip().partition("\n")[0], cls.tasks, cls.baseline)
        for cls in classes_in(module)
        if vars(cls).get("name")
    ]


def classes_in(module: str) -> list[Any]:
    """The subclasses of `Model` that a module defines. This imports it, and so torch."""
    from lightning_text.models.base import Model

    classes = inspect.getmembers(importlib.import_module(module), inspect.isclass)
    return [cls for _, cls in classes if issubclass(cls, Model) and cls.__module__ == module]
