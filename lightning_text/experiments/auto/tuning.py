"""The next point to try in a recipe's shipped search space, from Optuna's sampler and the attempts so far."""

from collections.abc import Collection, Sequence
from typing import Any

import optuna

from lightning_text.experiments.sweep.space import Parameter, Values, parse_space
from lightning_text.experiments.sweep.spec import load_spec

_SIZES = ("trainer.max_epochs", "data.batch_size")  # The budget decides these.
_RANDOM_TRIALS = 4


def next_point(sweep: str, fixed: Collection[str], scored: Sequence[tuple[Values, float]], seed: int) -> Values:
    """`scored` has earlier points with their gains. Keys in `fixed` are the user's own, and are left alone."""
    held = {*fixed, *_SIZES}
    space = [each for each in parse_space(load_spec(sweep).space) if held.isdisjoint([each.key, *each.when])]
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(level)
    study.add_trials([_trial(space, values, gain) for values, gain in scored])
    trial, point = study.ask(), dict[str, Any]()
    for parameter in space:
        if parameter.applies(point):
            value = parameter.suggest(trial)
            point[parameter.key] = float(f"{value:.2g}") if isinstance(value, float) else value  # To be typed
    return point


def _trial(space: Sequence[Parameter], values: Values, gain: float) -> optuna.trial.FrozenTrial:
    used = [each for each in space if each.key in values and each.holds(values[each.key])]
    params = {each.name: each.stored(values[each.key]) for each in used}
    return optuna.trial.create_trial(
        params=params, distributions={each.name: each.distribution for each in used}, value=gain
    )
