"""Optuna's samplers and pruners, by the names that a sweep file uses."""

from collections.abc import Mapping
from typing import Any

from optuna import pruners, samplers

from lightning_text.errors import UserError

# Optuna's own start-up counts suit hundreds of trials; sweeps here have tens.
_METHODS: dict[str, dict[str, tuple[type, dict[str, Any]]]] = {
    "sampler": {
        "tpe": (samplers.TPESampler, {"n_startup_trials": 8}),
        "random": (samplers.RandomSampler, {}),
        "grid": (samplers.RandomSampler, {}),  # Never asked: the plan lists a grid's points.
    },
    "pruner": {
        "median": (pruners.MedianPruner, {"n_startup_trials": 4, "n_warmup_steps": 2}),
        "hyperband": (pruners.HyperbandPruner, {}),
        "none": (pruners.NopPruner, {}),
    },
}


def method_name(setting: Any) -> str:
    return str(setting.get("name") if isinstance(setting, Mapping) else setting).lower()


def build_method(kind: str, setting: Any, **fixed: Any) -> Any:
    """`setting` is a name, or a mapping of `name` and the Optuna class's own arguments."""
    name, known = method_name(setting), _METHODS[kind]
    if name not in known or (isinstance(setting, Mapping) and "name" not in setting):
        raise UserError(f"{kind} must name one of {', '.join(known)}, not {setting!r}.")
    cls, defaults = known[name]
    options = {key: value for key, value in setting.items() if key != "name"} if isinstance(setting, Mapping) else {}
    for key, value in options.items():
        if not (isinstance(value, int | float) and value >= 0) and (key, value) != ("max_resource", "auto"):
            raise UserError(f"{kind} {name}: {key} must be a number, 0 or more, not {value!r}.")
    try:
        if name == "hyperband":  # It would check these only once a trial is running.
            least, most = options.get("min_resource", 1), options.get("max_resource", "auto")
            pruners.SuccessiveHalvingPruner(least, options.get("reduction_factor", 3))
            if most != "auto" and most < least:
                raise ValueError("max_resource is below min_resource.")
        return cls(**defaults | options, **fixed)
    except (TypeError, ValueError) as error:
        raise UserError(f"{kind} {name}: {error}") from error
