"""What a sweep's report.html shows."""

import json
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import FrozenTrial, TrialState

from lightning_text.experiments.sweep.space import CONFIG, Parameter
from lightning_text.experiments.sweep.summary import settings_line
from lightning_text.reports.page import render
from lightning_text.store.files import write_text

_FEWEST_FOR_IMPORTANCE = 4
_SCORED = (TrialState.COMPLETE, TrialState.PRUNED)


def write_report(path: Path, summary: dict[str, Any], parameters: Sequence[Parameter], study: optuna.Study) -> None:
    content = summary | {"figures": _figures(summary, parameters, study)}
    write_text(path, render("sweep", **content, settings_line=settings_line, fewest=_FEWEST_FOR_IMPORTANCE))


def _figures(summary: dict[str, Any], parameters: Sequence[Parameter], study: optuna.Study) -> dict[str, Any]:
    from lightning_text.reports import charts

    def plain(trial: FrozenTrial) -> charts.Trial:
        best, curve = trial.number == summary["best"]["number"], sorted(trial.intermediate_values.items())
        return charts.Trial(trial.number, trial.state.name.lower(), trial.value or 0, best, curve)

    scored = [trial for trial in study.get_trials(deepcopy=False, states=_SCORED) if trial.value is not None]
    trials, metric, shares = list(map(plain, scored)), summary["metric"], importances(study)
    scores, slices = [trial.score for trial in trials], {}
    for parameter in parameters:
        name, shape = parameter.name, parameter.distribution
        points = [(shape.to_internal_repr(each.params[name]), plain(each)) for each in scored if name in each.params]
        if not points:
            continue
        if parameter.choices:
            values: list[str] | charts.Range = [_choice_name(parameter, choice) for choice in parameter.choices]
        else:
            low, high = parameter.extremes()
            values = charts.Range(low, high, getattr(shape, "log", False), isinstance(shape, IntDistribution))
        slices[name] = charts.parameter_slice(name, values, points, scores, metric)
    return {
        "history": charts.trial_history(trials, summary["trials"][-1]["number"], metric, summary["lower_is_better"]),
        "curves": charts.trial_curves(trials, metric),
        "importance": charts.importance(shares) if shares else None,
        "slices": slices,
    }


def _choice_name(parameter: Parameter, choice: Any) -> str:
    text = choice if isinstance(choice, str) else json.dumps(choice)
    return Path(text).stem if parameter.key == CONFIG else text[:24]


def importances(study: optuna.Study) -> dict[str, float]:
    """PED-ANOVA's shares, largest first; empty when the trials cannot tell.

    Optuna would leave pruned trials out, and with them the very settings that did harm. Here they rank last.
    """
    trials = study.get_trials(deepcopy=False, states=_SCORED)
    sign = -1 if study.direction.name == "MINIMIZE" else 1
    merits = [(trial.state == TrialState.COMPLETE, sign * (trial.value or 0)) for trial in trials]
    if len(trials) < _FEWEST_FOR_IMPORTANCE or len(set(merits)) < 2:
        return {}
    ranked, order = optuna.create_study(direction="maximize"), sorted(set(merits))
    for trial, merit in zip(trials, merits):
        rank = order.index(merit)
        ranked.add_trial(optuna.create_trial(params=trial.params, distributions=trial.distributions, value=rank))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        raw = evaluator.evaluate(ranked)
    total = sum(raw.values())
    if not 1e-9 < total < math.inf:
        return {}
    return {name: raw[name] / total for name in sorted(raw, key=raw.__getitem__, reverse=True)}
