"""The value of every option of one training, once config files, the command line and the defaults are merged."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, Self

from lightning_text.config.traits import Trait, has
from lightning_text.errors import UserError
from lightning_text.store.files import digest

_GROUPS = ("trainer", "data")
_CLASSES = ("model", "optimizer", "lr_scheduler")  # A config gives each as a class_path and its init_args.
_NULL_TURNS_OFF = ("patience", "checkpoint_minutes")


class Settings(Mapping[str, Any]):
    """Plain values under the command line's keys, such as "patience", "model.class_path" and "model.lr".

    `training.start.resolve` makes them from a `RunConfig`, and `training.fit` trains them. They never change:
    `replace` gives new ones.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = deepcopy(dict(values))

    @classmethod
    def from_nested(cls, config: Mapping[str, Any]) -> Self:
        """From the form of a config.yaml. Nothing is checked, and no default is added."""
        values: dict[str, Any] = {}
        for name, value in config.items():
            if name in (*_GROUPS, *_CLASSES) and isinstance(value, Mapping | None):
                options = dict(value or {})
                options |= options.pop("init_args", None) or {}
                values |= {f"{name}.{option}": each for option, each in options.items()}
            else:
                values[name] = value
        return cls(values)

    def nested(self) -> dict[str, Any]:
        """What a run keeps as config.yaml, and `fit --config` takes."""
        saved = self.without(Trait.NOT_SAVED if self.get("teacher") else Trait.NOT_SAVED | Trait.DISTILLATION)
        config: dict[str, Any] = {}
        for key, value in saved.items():
            group, _, name = key.rpartition(".")
            if group in _CLASSES and name not in ("class_path", "dict_kwargs"):
                config.setdefault(group, {}).setdefault("init_args", {})[name] = value
            elif group:
                config.setdefault(group, {})[name] = value
            elif value is not None or key in _NULL_TURNS_OFF:
                config[key] = value
        return config

    def group(self, name: str) -> dict[str, Any]:
        """The options under a name such as "trainer", without that prefix."""
        return {key.removeprefix(f"{name}."): self[key] for key in self if key.startswith(f"{name}.")}

    def having(self, traits: Trait) -> dict[str, Any]:
        return {key: self[key] for key in self if has(key, traits)}

    def without(self, traits: Trait) -> dict[str, Any]:
        return {key: self[key] for key in self if not has(key, traits)}

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """With other values for existing options. For typed words or another class, resolve a `RunConfig` instead."""
        if unknown := [key for key in changes if key not in self]:
            raise UserError(f"There is no option {unknown[0]}.")
        return type(self)(self._values | dict(changes))

    def differences(self, other: Mapping[str, Any]) -> list[str]:
        """The keys whose values differ. A missing option counts as null."""
        return sorted(key for key in {*self, *other} if self.get(key) != other.get(key))

    def identity(self) -> dict[str, Any]:
        """The options that decide the scores, without nulls. Data and teachers are here by path, not by content."""
        ignored = Trait.NOT_SAVED | Trait.NO_EFFECT
        deciding = self.without(ignored if self.get("teacher") else ignored | Trait.DISTILLATION)
        return {key: deciding[key] for key in sorted(deciding) if deciding[key] is not None}

    def digest(self) -> str:
        """A short hash of `identity`, the same in every process."""
        return digest(self.identity())

    def __getitem__(self, key: str) -> Any:
        return deepcopy(self._values[key])  # So that changing a list changes nothing here

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Settings({self._values!r})"
