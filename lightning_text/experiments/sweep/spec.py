"""The sweep file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from lightning_text.errors import UserError
from lightning_text.files import shipped
from lightning_text.models.registry import find_model

ANY_MODEL = "sweeps/any_model.yaml"


@dataclass(frozen=True)
class Spec:
    """What a sweep file says, field for field. Change one with `dataclasses.replace`."""

    space: Mapping[str, Any]
    config: str | Sequence[str] = ()  # Base configs, later ones over earlier ones
    set: Mapping[str, Any] = field(default_factory=dict)  # Config keys held at one value for every trial
    metric: str = "auto"  # auto: the config's `monitor`, or else the task's first metric
    sampler: str | Mapping[str, Any] = "tpe"
    pruner: str | Mapping[str, Any] | None = "median"
    trials: int | None = None  # Default: the whole grid, or 20
    minutes: float | None = None  # No trial starts after this long.
    defaults_first: bool | None = None  # Begin with each base config as it is. Default: yes, except on a grid.
    seed: int = 0  # The sampler's
    seeds: int = 3  # Fresh seeds that the best config is retrained on
    keep: int = 1  # How many of the best trials keep their checkpoints
    name: str = "sweep"

    def __post_init__(self) -> None:
        for name, least in (("trials", 1), ("seed", 0), ("seeds", 0), ("keep", 0)):
            value = getattr(self, name)
            whole = type(value) is int and value >= least
            self._need(name, whole or (name == "trials" and value is None), f"a whole number, at least {least}")
        timed = isinstance(self.minutes, int | float) and self.minutes > 0
        self._need("minutes", timed or self.minutes is None, "a number above 0")
        self._need("defaults_first", isinstance(self.defaults_first, bool | None), "true or false")
        self._need("set", isinstance(self.set, Mapping), "config keys with their values")
        self._need("metric", isinstance(self.metric, str), "a metric's name, or auto")
        self._need("name", isinstance(self.name, str), "text")
        paths = isinstance(self.config, Sequence) and all(isinstance(path, str) for path in self.config)
        self._need("config", paths, "a config file, or a list of them")

    def _need(self, name: str, satisfied: bool, what: str) -> None:
        if not satisfied:
            raise UserError(f"{name} must be {what}, not {getattr(self, name)!r}.")

    @property
    def configs(self) -> list[str]:
        return [self.config] if isinstance(self.config, str) else list(self.config)


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, which YAML 1.1 does not, and refuses a key that is given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if twice := [key for index, key in enumerate(keys) if key in keys[:index]]:
            raise yaml.YAMLError(f"{twice[0]} appears twice. Several ranges for one key go in a list.")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def read_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)


def load_spec(path: str | Path) -> Spec:
    """Read a sweep file, local or shipped."""
    file = shipped(path)
    settings: dict[str, Any] = {"name": file.stem, "space": {}} | _read(file, ())
    try:
        return Spec(**settings)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def sweep_file_for(model_name: str) -> Path | None:
    """The model's own sweep file, or one that suits any model. None for a baseline that has nothing to tune."""
    entry = find_model(model_name)
    try:
        return shipped(f"sweeps/{entry.name}.yaml")
    except UserError:
        return None if entry.baseline else shipped(ANY_MODEL)


def spec_for(model_name: str) -> Spec | None:
    """`sweep_file_for`, read and pointed at the model's config."""
    file = sweep_file_for(model_name)
    return replace(load_spec(file), config=find_model(model_name).config, name=model_name) if file else None


def _read(file: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if file.resolve() in extended_by:
        raise UserError(f"{file} extends itself.")
    try:
        settings = read_yaml(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise UserError(f"{file} cannot be read as YAML: {error}") from error
    if not isinstance(settings, dict) or not settings.keys() & {"space", "extends"}:
        raise UserError(f"{file} is not a sweep file: it has no `space`. sweeps/han.yaml is an example of one.")
    known = [*(field.name for field in fields(Spec)), "extends"]
    for key in settings:
        if key not in known:
            raise UserError(
                f"{file}: '{key}' is no setting. Try: {', '.join(get_close_matches(str(key), known) or known)}."
            )
    if "config" in settings:
        given = settings["config"]
        settings["config"] = [_near(file, path) for path in (given if isinstance(given, list) else [given])]
    if "extends" not in settings:
        return settings
    parent = _read(shipped(_near(file, str(settings.pop("extends")))), (*extended_by, file.resolve()))
    parent.pop("name", None)
    for section in ("space", "set"):
        if isinstance(parent.get(section), dict) and isinstance(settings.get(section), dict):
            merged = parent[section] | settings[section]
            settings[section] = {key: value for key, value in merged.items() if value or section == "set"}
    return parent | settings


def _near(file: Path, path: Any) -> Any:
    """A path is looked for from the current folder, then beside the sweep file, then among the shipped files."""
    beside = isinstance(path, str) and not Path(path).exists() and (file.parent / path).exists()
    return str(file.parent / path) if beside else path
