"""The shipped models and their options, known without importing torch.

They are read from manifest.jsonl, which `make manifest` writes. It has a line for each of these:

- a file of models/: its `module`
- a class there: its `class`, and the `bases` whose options it inherits
- a model: the fields of `models.registry.Entry`, under `model`
- an option: its `owner` (a class, "data", "trainer", or "" for the top level), its name as `option`, and its `default`
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from lightning_text.store.migrations import BEFORE_THEY_EXISTED, GROUPS, flat_defaults

PATH = Path(__file__).with_suffix(".jsonl")
_USUAL_BASES = ("TextModel", "PairModel")


@cache
def lines_with(field: str) -> list[dict[str, Any]]:
    return [line for line in _lines() if field in line]


def option_names(group: str) -> list[str]:
    """The options of a group. Those of "model" are all that any shipped model has."""
    options = lines_with("option")
    return [line["option"] for line in options if (line["owner"] if line["owner"] in GROUPS else "model") == group]


@cache
def implied_options(class_path: str) -> dict[str, Any]:
    """The value that each option has in a run of this model class that is too old to state it."""
    bases = {line["class"]: line["bases"] for line in lines_with("class")}
    name = class_path.rpartition(".")[2]
    classes = [name] if class_path.startswith("lightning_text.") and name in bases else _USUAL_BASES
    owners = [*GROUPS, *(owner for cls in classes for owner in (*bases[cls], cls))]
    options = lines_with("default")
    today = {owner: {line["option"]: line["default"] for line in options if line["owner"] == owner} for owner in owners}
    return flat_defaults(today) | flat_defaults({owner: BEFORE_THEY_EXISTED.get(owner, {}) for owner in owners})


@cache
def _lines() -> list[dict[str, Any]]:
    return [json.loads(line) for line in PATH.read_bytes().splitlines()]
