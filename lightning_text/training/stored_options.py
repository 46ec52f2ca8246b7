"""Options that a stored config is too old to have. No torch here: leaderboards read configs too."""

from typing import Any

# A new option's default does what was done before it existed. These are the exceptions, with the value that does.
BEFORE_THEY_EXISTED: dict[str, dict[str, Any]] = {"data": {"tokenizer_version": 1}}


def brought_up_to_date(config: dict[str, Any]) -> dict[str, Any]:
    """A stored, nested config that means today what it meant when it was written."""
    return config | {group: old | (config.get(group) or {}) for group, old in BEFORE_THEY_EXISTED.items()}
