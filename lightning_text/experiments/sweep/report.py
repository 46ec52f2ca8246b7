"""report.html: one page that needs no network and runs no scripts."""

import base64
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from lightning_text.experiments.sweep.space import Parameter
from lightning_text.experiments.sweep.summary import settings_line
from lightning_text.store.files import write_text

_FEWEST_FOR_IMPORTANCE = 4


def write_report(path: Path, summary: dict[str, Any], parameters: Sequence[Parameter], study: optuna.Study) -> None:
    import jinja2
    import matplotlib

    from lightning_text.experiments.sweep import plots

    trials, metric = study.get_trials(deepcopy=False), summary["metric"]
    best, shares = trials[summary["best"]["number"]], importances(study)
    tried = {name for trial in trials if trial.value is not None for name in trial.params}
    with matplotlib.rc_context(plots.STYLE), warnings.catch_warnings(action="ignore"):  # Such as a missing glyph
        figures = {
            "history": plots.history(trials, best, metric, summary["lower_is_better"]),
            "curves": plots.curves(trials, best, metric),
            "importance": plots.importance(shares) if shares else None,
            "slices": {p.name: plots.one_slice(p, trials, best, metric) for p in parameters if p.name in tried},
        }
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True)
    pages.filters |= {"settings": settings_line, "image": _data_url, "score": _score}
    page = pages.get_template("report.html").render(**summary, figures=figures, fewest=_FEWEST_FOR_IMPORTANCE)
    write_text(path, page)


def importances(study: optuna.Study) -> dict[str, float]:
    """PED-ANOVA's shares, largest first; empty when the trials cannot tell.

    Optuna would leave pruned trials out, and with them the very settings that did harm. Here they rank last.
    """
    trials = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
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


def _data_url(svg: str) -> str:
    """As an image, each figure keeps its ids and styles to itself."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"
