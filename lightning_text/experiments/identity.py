"""What a study, or a model in a suite, stores about itself, so that the same command continues it after an upgrade.

Its resolved settings are its identity. A later release may resolve the same command to other settings, because it has
changed a shipped file or a default. So the record also says which settings came from those, and not from the user.
"""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from lightning_text.config.run_config import Layer, RunConfig
from lightning_text.config.settings import Settings
from lightning_text.config.traits import Trait, has
from lightning_text.experiments.yaml_files import ShippedFiles, read_as_begun, read_file, shipped_name
from lightning_text.store.migrations import upgraded_record
from lightning_text.store.run_files import dotted

SOURCE = "the hash of your model's source"  # Among the settings, if they name code of the user's own


@dataclass(frozen=True)
class Record:
    """An empty record stands for an experiment that has not begun, and takes everything from this release."""

    # Options by their dotted keys, and facts such as the data's fingerprint. A sweep among several configs has the
    # options of each, under keys such as "configs/han.yaml: model.lr".
    settings: dict[str, Any] = field(default_factory=dict)
    defaulted: list[str] = field(default_factory=list)  # The options that no file or flag set
    files: ShippedFiles = field(default_factory=dict)

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        """From what `plain` gave, in this release or an earlier one."""
        stored = deepcopy(upgraded_record(stored))
        return cls(dict(stored["settings"]), list(stored["defaulted"]), dict(stored["files"]))

    def plain(self) -> dict[str, Any]:
        return as_json(asdict(self))

    def changes(self, now: "Record") -> list[str]:
        """The settings that make `now` another experiment than this one."""

        def counts(key: str) -> bool:
            if has(key.rpartition(": ")[2], Trait.NO_EFFECT):
                return False
            if key not in self.settings:  # Such as an option that a later release has added
                return key not in now.defaulted and key != SOURCE
            return key in now.settings or key not in self.defaulted

        return list(filter(counts, differences(self.settings, now.settings)))

    def with_stored_files(self, config: RunConfig) -> RunConfig:
        """A shipped recipe that has changed since gives way to the content that it had."""

        def stored(layer: Layer) -> Layer:
            if not (isinstance(layer, str | Path) and shipped_name(layer)):
                return layer
            then = read_as_begun(layer, self.files)
            return layer if then == read_file(layer) else then

        return replace(config, layers=list(map(stored, config.layers)))

    def with_stored_defaults(self, config: RunConfig, today: Settings, prefix: str = "") -> RunConfig:
        """An option that was left to its default keeps its stored value. `today` is what `config` resolves to."""
        stored = {key.removeprefix(prefix): self.settings[key] for key in self.defaulted}
        now = deciding(today)
        changed = {key: value for key, value in stored.items() if now.get(key, value) != value}
        if any(key.startswith("model.") for key in changed):  # The parser needs the class before its options.
            changed = {"model": today["model.class_path"]} | changed
        return replace(config, layers=[changed, *config.layers]) if changed else config


def deciding(settings: Settings) -> dict[str, Any]:
    """The options that decide the scores. The data's path is not among them, since its fingerprint stands for it."""
    options = dotted(settings.without(Trait.NOT_SAVED | Trait.NO_EFFECT), nulls=True)
    return as_json({key: value for key, value in options.items() if key != "data.dataset"})


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return Settings(then).differences(now)


def in_words(then: Mapping[str, Any], now: Mapping[str, Any], keys: Sequence[str], most: int = 3) -> str:
    changes = [f"{key} = {then.get(key)}, now {now.get(key)}" for key in keys]
    return "; ".join(changes[:most]) + (f"; and {len(changes) - most} more" if changes[most:] else "")


def as_json(value: Any) -> Any:
    """The value as it will be read back from JSON, so that it can be compared with a stored one."""
    return json.loads(json.dumps(value, default=str))
