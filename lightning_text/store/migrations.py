"""What stored configs mean to a later release. No torch here: leaderboards read configs too."""

from pathlib import Path
from typing import Any

from lightning_text.errors import UserError

FORMAT = 3  # Of checkpoints and result.json

# Options' values by their owner: "" for the top level, "trainer", "data", then model classes by name, bases first.
Defaults = dict[str, dict[str, Any]]
GROUPS = ("", "trainer", "data")
VERSION = "data.tokenizer_version"  # It also fixes how a file is read and split.

# A new option's default does what was done before it existed. These are the exceptions, with the value that does.
BEFORE_THEY_EXISTED: Defaults = {"data": {"tokenizer_version": 1}}
# Options that cannot change a score, by the start of their keys. They never tell two studies or runs apart.
NO_EFFECT_ON_SCORES = ("wandb", "checkpoint_", "data.max_unpacked_gb", "trainer.enable_progress_bar")


def brought_up_to_date(config: dict[str, Any]) -> dict[str, Any]:
    """A stored, nested config that means today what it meant when it was written."""
    old = BEFORE_THEY_EXISTED
    config = old.get("", {}) | config
    config |= {group: old[group] | (config.get(group) or {}) for group in GROUPS[1:] if group in old}
    model = config.get("model")
    if isinstance(model, dict) and (own := old.get(str(model.get("class_path")).rpartition(".")[2])):
        config["model"] = model | {"init_args": own | (model.get("init_args") or {})}
    return config


def require_known_format(found: int, what: object) -> None:
    if found > FORMAT:
        raise UserError(f"{what} has format {found}; this release reads up to {FORMAT}. Upgrade to open it.")


def upgraded_result(result: dict[str, Any], path: Path) -> dict[str, Any]:
    """The contents of a result.json of any format, with the fields that have been added since."""
    if not isinstance(result.get("format"), int):
        return result  # Its reader reports the damage.
    require_known_format(result["format"], path)
    added_in_2 = {"tokenizer_version": 1, "warnings": []}
    added_in_3 = {"imbalanced": False, "without_shared_rows": {}}
    missing = {key: value for key, value in (added_in_2 | added_in_3).items() if key not in result}
    return result | missing | {"format": FORMAT}


def flat_defaults(defaults: Defaults) -> dict[str, Any]:
    """Under the keys that the command line uses. A model class wins over its bases."""
    return {
        f"{owner if owner in GROUPS else 'model'}.{name}".removeprefix("."): value
        for owner, values in defaults.items()
        for name, value in values.items()
    }
