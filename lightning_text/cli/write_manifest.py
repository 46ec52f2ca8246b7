"""`make manifest`: write config/manifest.jsonl from the classes and the parser themselves."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from lightning_text.config import manifest
from lightning_text.data.modules import TextDataModule
from lightning_text.models.base import Model
from lightning_text.models.registry import classes_in, entries_in, modules
from lightning_text.training.parser import parse


def text() -> str:
    return "".join(json.dumps(line) + "\n" for line in (*_shared_options(), *_models()))


def _shared_options() -> Iterator[dict[str, Any]]:
    defaults = {**parse([], "test"), **parse([], "fit")}
    for key in sorted(defaults):
        if key.startswith("trainer."):  # Their defaults are Lightning's to change.
            yield {"owner": "trainer", "option": key.removeprefix("trainer.")}
        elif "." not in key:
            yield {"owner": "", "option": key, "default": defaults[key]}
    yield from _options("data", TextDataModule)


def _models() -> Iterator[dict[str, Any]]:
    for module in modules():
        yield {"module": module}
        for entry in entries_in(module):
            yield {"model": asdict(entry)}
        for cls in classes_in(module):
            bases = [base.__name__ for base in reversed(cls.__mro__[1:]) if issubclass(base, Model)]
            yield {"class": cls.__name__, "bases": bases}
            yield from _options(cls.__name__, cls)


def _options(owner: str, cls: type) -> Iterator[dict[str, Any]]:
    """Those that the class's own constructor declares."""
    parameters = inspect.signature(vars(cls)["__init__"]).parameters if "__init__" in vars(cls) else {}
    for name, parameter in sorted(parameters.items()):
        if parameter.default is not parameter.empty:
            yield {"owner": owner, "option": name, "default": parameter.default}


if __name__ == "__main__":
    manifest.PATH.write_text(text(), encoding="utf-8", newline="\n")
