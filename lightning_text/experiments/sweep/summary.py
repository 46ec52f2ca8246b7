"""A finished sweep as plain values: summary.json."""

import statistics
from collections import Counter
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from lightning_text.experiments.executors import Outcome
from lightning_text.experiments.sweep.ledger import Ledger
from lightning_text.experiments.sweep.methods import method_name
from lightning_text.experiments.sweep.plan import Plan
from lightning_text.experiments.sweep.space import Values


def settings_line(values: Values) -> str:
    return ", ".join(f"{key} {f'{value:.3g}' if isinstance(value, float) else value}" for key, value in values.items())


def summarise(plan: Plan, ledger: Ledger, retrained: dict[int, Outcome]) -> dict[str, Any]:
    trials = [_row(trial, plan) for trial in ledger.trials()]
    runs: list[dict[str, Any]] = [
        {"seed": seed, "error": outcome.error}
        | {split: outcome.value.result[split] if outcome.value else {} for split in ("val", "test")}
        for seed, outcome in retrained.items()
    ]
    return {
        "study": ledger.name,
        "dataset": plan.dataset,
        "synthetic": plan.synthetic,
        "metric": plan.metric,
        "lower_is_better": plan.lower_is_better,
        "sampler": method_name(plan.spec.sampler),
        "pruner": method_name(plan.spec.pruner),
        "counts": {"complete": 0, "pruned": 0, "failed": 0} | Counter(trial["state"] for trial in trials),
        "best": trials[ledger.ranking()[0].number],
        "defaults": [trial for trial in trials if trial["default"]],
        "retrained": {"runs": runs} | {split: _spread([run[split] for run in runs]) for split in ("val", "test")},
        "trials": trials,
    }


def _row(trial: FrozenTrial, plan: Plan) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": "failed" if trial.state == TrialState.FAIL else trial.state.name.lower(),
        "default": trial.number < len(plan.defaults),
        "value": trial.value,
        "validations": trial.last_step or 0,
        "values": trial.user_attrs.get("values", {}),
        "seconds": trial.user_attrs.get("seconds"),
        "reason": trial.user_attrs.get("reason"),
    }


def _spread(runs: list[dict[str, float]]) -> dict[str, dict[str, float | None]]:
    """Each metric's mean and sample standard deviation, over the runs that have scores."""
    scored = [run for run in runs if run]
    columns = {name: [run[name] for run in scored] for name in (scored[0] if scored else ())}
    return {
        name: {"mean": statistics.fmean(values), "sd": float(np.std(values, ddof=1)) if len(values) > 1 else None}
        for name, values in columns.items()
    }
