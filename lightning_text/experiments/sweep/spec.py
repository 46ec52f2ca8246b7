"""The sweep file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from lightning_text.errors import UserError
from lightning_text.experiments.yaml_files import ShippedFiles, near, read_as_begun
from lightning_text.models.registry import find_model
from lightning_text.store.files import shipped

ANY_MODEL = "sweeps/any_model.yaml"
_SEARCH = ("space", "set", "metric", "sampler", "pruner", "defaults_first", "seed")  # The rest is its budget.


@dataclass(frozen=True)
class Spec:
    """What a sweep file says, field for field. Change one with `dataclasses.replace`."""

    space: Mapping[str, Any]
    config: str | Sequence[str] = ()  # Base configs, later ones over earlier ones
    set: Mapping[str, Any] = field(default_factory=dict)  # Config keys held at one value for every trial
    metric: str = "auto"  # auto: the config's `monitor`, or else the task's first metric
    sampler: str | Mapping[str, Any] = "tpe"
    pruner: str | Mapping[str, Any] | None = "median"
    trials: PositiveInt | None = None  # Default: the whole grid, or 20
    minutes: PositiveFloat | None = None  # No trial starts after this long.
    defaults_first: bool | None = None  # Begin with each base config as it is. Default: yes, except on a grid.
    seed: NonNegativeInt = 0  # The sampler's
    seeds: NonNegativeInt = 3  # Fresh seeds that the best config is retrained on
    keep: NonNegativeInt = 1  # How many of the best trials keep their checkpoints
    name: str = "sweep"
    source: Path | None = field(default=None, compare=False, repr=False)  # The file that `load_spec` read

    def __post_init__(self) -> None:
        for each in fields(self):
            try:
                if each.name not in ("space", "sampler", "pruner"):  # Their readers can say more.
                    TypeAdapter(cast(Any, each.type)).validate_python(
                        getattr(self, each.name), strict=each.name != "set"
                    )
            except ValidationError as error:
                wanted = error.errors()[0]["msg"].replace("Input should", f"{each.name} must")
                raise UserError(f"{wanted}, not {getattr(self, each.name)!r}.") from None

    @property
    def configs(self) -> list[str]:
        return [self.config] if isinstance(self.config, str) else list(self.config)

    def as_begun(self, files: ShippedFiles) -> "Spec":
        """With the search that these shipped files give. A field that the caller has replaced keeps its value."""
        if not self.source or not self.source.is_file():
            return self
        now, then = load_spec(self.source), load_spec(self.source, files)
        kept = {name: getattr(then, name) for name in _SEARCH if getattr(self, name) == getattr(now, name)}
        if now.configs != then.configs and self.configs[: len(now.configs)] == now.configs:
            kept["config"] = then.configs + self.configs[len(now.configs) :]
        return replace(self, **kept)


def load_spec(path: str | Path, files: ShippedFiles | None = None) -> Spec:
    """Read a sweep file, local or shipped."""
    file = shipped(path)
    settings: dict[str, Any] = {"name": file.stem, "space": {}, "source": file.absolute()}
    settings |= _read(file, (), {} if files is None else files)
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


def _read(file: Path, extended_by: tuple[Path, ...], files: ShippedFiles) -> dict[str, Any]:
    if file.resolve() in extended_by:
        raise UserError(f"{file} extends itself.")
    settings = read_as_begun(file, files)
    if not isinstance(settings, dict) or not settings.keys() & {"space", "extends"}:
        raise UserError(f"{file} is not a sweep file: it has no `space`. sweeps/han.yaml is an example of one.")
    known = [*(field.name for field in fields(Spec) if field.name != "source"), "extends"]
    for key in settings:
        if key not in known:
            raise UserError(
                f"{file}: '{key}' is no setting. Try: {', '.join(get_close_matches(str(key), known) or known)}."
            )
    if "config" in settings:
        listed = settings["config"] if isinstance(settings["config"], list) else [settings["config"]]
        settings["config"] = [near(file, path) if isinstance(path, str) else path for path in listed]
    if "extends" not in settings:
        return settings
    parent = _read(shipped(near(file, str(settings.pop("extends")))), (*extended_by, file.resolve()), files)
    parent.pop("name", None)
    for section in ("space", "set"):
        if isinstance(parent.get(section), dict) and isinstance(settings.get(section), dict):
            merged = parent[section] | settings[section]
            settings[section] = {key: value for key, value in merged.items() if value or section == "set"}
    return parent | settings
