"""A search space: config keys, the values that each may take, and when it applies."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from lightning_text.errors import UserError

Values = dict[str, Any]  # Config key to value
CONFIG = "config"  # The key that chooses among base configs
_KINDS = ("float", "log", "int", "choice", "times")
_MOST_GRID_POINTS = 100_000


@dataclass(frozen=True)
class Parameter:
    key: str
    name: str  # In the study. A key with several ranges has a name for each.
    distribution: BaseDistribution
    choices: list[Any]  # The values behind a categorical distribution's labels
    when: dict[str, list[Any]]
    relative: bool = False  # Its choices are multiples of the config's value, until `around` is given that.

    def around(self, bases: Sequence[Any]) -> "Parameter":
        """With real values in place of multiples. `bases` has this key's value in each base config."""
        if not self.relative:
            return self
        base = bases[0]
        if any(other != base for other in bases):
            raise UserError(f"space: {self.key}: `times` needs one value to multiply, but the configs differ in it.")
        if not _is_number(base) or not base:
            raise UserError(f"space: {self.key}: `times` needs the config to give it a number other than 0.")
        scaled = (factor * base for factor in self.choices)
        values = list(dict.fromkeys(round(each) if isinstance(base, int) else _tidy(each) for each in scaled))
        return replace(self, distribution=CategoricalDistribution(values), choices=values, relative=False)

    def applies(self, values: Values) -> bool:
        """Of a key's ranges, the first whose conditions hold is the one."""
        held = all(key in values and values[key] in allowed for key, allowed in self.when.items())
        return held and self.key not in values

    def suggest(self, trial: Any) -> Any:
        shape: Any = self.distribution
        if self.choices:
            return self.choices[shape.choices.index(trial.suggest_categorical(self.name, shape.choices))]
        suggest = trial.suggest_int if isinstance(shape, IntDistribution) else trial.suggest_float
        return _tidy(suggest(self.name, shape.low, shape.high, step=shape.step, log=shape.log))

    def stored(self, value: Any) -> Any:
        """What the study holds for this value."""
        return _label(self.choices[self.choices.index(value)]) if self.choices else value

    def holds(self, value: Any) -> bool:
        shape: Any = self.distribution
        if self.choices or not _is_number(value):
            return value in self.choices
        steps = (value - shape.low) / shape.step if shape.step else 0
        return shape.low <= value <= shape.high and math.isclose(steps, round(steps), abs_tol=1e-9)

    def extremes(self) -> list[Any]:
        shape: Any = self.distribution
        return self.choices or [shape.low, shape.high]

    def grid(self) -> list[Any]:
        shape: Any = self.distribution
        if self.choices:
            return self.choices
        if not shape.step or shape.log:
            raise UserError(f"space: a grid needs a choice or a step for {self.key}, not a continuous range.")
        count = min(round((shape.high - shape.low) / shape.step), _MOST_GRID_POINTS)
        return [_tidy(shape.low + index * shape.step) for index in range(count + 1)]


def plain_key(key: Any) -> str:
    return str(key).removeprefix("--").replace(".init_args.", ".")


def parse_space(space: Any) -> list[Parameter]:
    if not isinstance(space, Mapping) or not space:
        raise UserError("space must map config keys to ranges, as in `model.lr: {log: [1e-4, 1e-2]}`.")
    parameters: list[Parameter] = []
    for written, ranges in sorted(space.items(), key=lambda item: item[0] != CONFIG):
        key, ranges = plain_key(written), ranges if isinstance(ranges, list) and ranges else [ranges]
        for entry in ranges:
            try:
                parameters.append(_parameter(key, entry, parameters, named_by_condition=len(ranges) > 1))
            except ValueError as error:
                raise UserError(f"space: {key}: {error}") from error
    return parameters


def without(parameters: Sequence[Parameter], fixed: Values) -> list[Parameter]:
    """The space that is left when these keys are held at these values."""
    left: list[Parameter] = []
    for parameter in parameters:
        when = {key: allowed for key, allowed in parameter.when.items() if key not in fixed}
        held = all(fixed[key] in allowed for key, allowed in parameter.when.items() if key in fixed)
        if parameter.key not in fixed and held and when.keys() <= {earlier.key for earlier in left}:
            left.append(replace(parameter, when=when))
    return left


def grid_points(parameters: Sequence[Parameter]) -> list[Values]:
    """Every distinct point. Optuna's own grid would repeat a point for each value of a key that does not apply."""
    points: list[Values] = [{}]
    for parameter in parameters:
        values = parameter.grid()
        if sum(len(values) if parameter.applies(point) else 1 for point in points) > _MOST_GRID_POINTS:
            raise UserError(f"space: the grid has over {_MOST_GRID_POINTS:,} points. Use sampler: random or tpe.")
        points = [wider for point in points for wider in _widen(point, parameter, values)]
    return points


def _widen(point: Values, parameter: Parameter, values: list[Any]) -> list[Values]:
    return [point | {parameter.key: value} for value in values] if parameter.applies(point) else [point]


def active(parameters: Sequence[Parameter], values: Values) -> Iterator[Parameter]:
    """The parameters that these values came from."""
    seen: Values = {}
    for parameter in parameters:
        if parameter.key in values and parameter.applies(seen):
            seen[parameter.key] = values[parameter.key]
            yield parameter


def _parameter(key: str, entry: Any, earlier: list[Parameter], named_by_condition: bool) -> Parameter:
    kinds = [kind for kind in _KINDS if isinstance(entry, Mapping) and isinstance(entry.get(kind), list)]
    if len(kinds) != 1:
        ranges = "{float: [low, high]}, {log: [low, high]}, {int: [low, high]}"
        raise ValueError(f"give one of {ranges}, {{choice: [a, b]}}, {{times: [0.5, 1, 2]}}.")
    kind, given = kinds[0], entry[kinds[0]]
    known = [kind, "when", *{"float": ["step"], "int": ["step", "log"]}.get(kind, [])]
    if unknown := [word for word in entry if word not in known]:
        raise ValueError(f"'{unknown[0]}' means nothing here. A {kind} range takes: {', '.join(known)}.")
    when = _conditions(entry.get("when", {}), earlier)
    if any(other.key == key and other.when in ({}, when) for other in earlier):
        raise ValueError("an earlier range of this key always applies instead. Give each its own `when`.")
    if key == CONFIG and not (kind == "choice" and all(isinstance(path, str) for path in given)):
        raise ValueError("it must be a choice of config files.")
    conditions = ", ".join(f"{other}={'|'.join(map(str, allowed))}" for other, allowed in when.items())
    name = f"{key} ({conditions})" if named_by_condition and when else key
    if kind not in ("choice", "times"):
        return Parameter(key, name, _range(kind, given, entry.get("step"), bool(entry.get("log"))), [], when)
    if not given or any(value in given[:index] for index, value in enumerate(given)):
        raise ValueError("a choice needs at least one value, and no value twice.")
    if kind == "times" and not all(_is_number(factor) and factor > 0 for factor in given):
        raise ValueError(f"`times` takes numbers above 0, not {given}.")
    labels = CategoricalDistribution([_label(value) for value in given])
    return Parameter(key, name, labels, given, when, relative=kind == "times")


def _range(kind: str, ends: list[Any], step: Any, log: bool) -> BaseDistribution:
    if len(ends) != 2 or not all(map(_is_number, ends)) or ends[0] >= ends[1]:
        raise ValueError(f"a range is two finite numbers, the lower first, not {ends}.")
    low, high = ends
    if log and low <= 0:
        raise ValueError(f"a log range must start above 0, not at {low}.")
    if step is not None:
        steps = (high - low) / step if _is_number(step) and step > 0 and not log else math.inf
        if math.isinf(steps) or not math.isclose(steps, round(steps)):
            raise ValueError(f"step {step} must lead from {low} to {high} exactly, on a range that is not log.")
    if kind != "int":
        return FloatDistribution(low, high, log=log, step=step)
    if not all(isinstance(number, int) for number in (low, high, step or 1)):
        raise ValueError("an int range needs whole numbers.")
    return IntDistribution(low, high, log=log, step=step or 1)


def _conditions(when: Any, earlier: list[Parameter]) -> dict[str, list[Any]]:
    if not isinstance(when, Mapping):
        raise ValueError("`when` maps keys to values, as in `when: {model.optimizer: sgd}`.")
    conditions = {plain_key(key): value if isinstance(value, list) else [value] for key, value in when.items()}
    for key, allowed in conditions.items():
        sources = [other for other in earlier if other.key == key]
        if not sources or any(other.relative or not getattr(other.distribution, "step", True) for other in sources):
            raise ValueError(f"`when` names {key}, which must be a choice or a stepped range higher up in the space.")
        if not allowed or not all(any(other.holds(value) for other in sources) for value in allowed):
            raise ValueError(f"`when` waits for {key} to be {allowed}, which its own range does not cover.")
    return conditions


def _label(value: Any) -> Any:
    """Optuna stores only plain choices."""
    return value if isinstance(value, str | int | float | None) else json.dumps(value, default=str)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _tidy(number: Any) -> Any:
    """0.3, where three steps of 0.1 make 0.30000000000000004."""
    return float(f"{number:.12g}") if isinstance(number, float) else number
