"""The report's figures, as SVG."""

import io
import json
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from optuna.distributions import IntDistribution
from optuna.trial import FrozenTrial, TrialState

from lightning_text.experiments.sweep.space import CONFIG, Parameter

STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # Labels are users' text.
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_BLUE, _GREY, _ORANGE = "#2563eb", "#8b95a3", "#ea580c"
_MARKS: dict[TrialState, dict[str, Any]] = {
    TrialState.COMPLETE: {"color": _BLUE, "marker": "o", "label": "complete"},
    TrialState.PRUNED: {"color": _GREY, "marker": "x", "label": "pruned (score when stopped)"},
}


def history(trials: Sequence[FrozenTrial], best: FrozenTrial, metric: str, lower_is_better: bool) -> str:
    axes = _axes(4.8, 3.4, "trial", metric)
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    record = list(accumulate((trial.value or 0 for trial in complete), min if lower_is_better else max))
    numbers = [*(trial.number for trial in complete), trials[-1].number]
    axes.step(numbers, [*record, record[-1]], where="post", color=_ORANGE, linewidth=1, label="best so far")
    _scatter(axes, [(trial.number, trial) for trial in trials], best)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return _svg(axes)


def curves(trials: Sequence[FrozenTrial], best: FrozenTrial, metric: str) -> str:
    axes = _axes(4.8, 3.4, "validations", f"best {metric} so far")
    for trial in [*trials, best]:
        if trial.state in _MARKS and trial.intermediate_values:
            steps, scores = zip(*sorted(trial.intermediate_values.items()))
            mark: Any = _MARKS[trial.state] | ({"color": _ORANGE} if trial.number == best.number else {})
            axes.plot(steps, scores, linewidth=1, markevery=[-1], markersize=4, **mark)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return _svg(axes)


def importance(shares: dict[str, float]) -> str:
    axes = _axes(7, 0.7 + 0.32 * len(shares), "share of importance", "")
    bars = axes.barh([textwrap.fill(name, 48) for name in shares], list(shares.values()), color=_BLUE, height=0.6)
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.invert_yaxis()
    return _svg(axes)


def one_slice(parameter: Parameter, trials: Sequence[FrozenTrial], best: FrozenTrial, metric: str) -> str:
    axes, shape = _axes(3.2, 2.6, textwrap.fill(parameter.name, 40), metric), parameter.distribution
    points = [(shape.to_internal_repr(t.params[parameter.name]), t) for t in trials if parameter.name in t.params]
    _scatter(axes, points, best)
    scores = [trial.value or 0 for trial in trials if trial.state in _MARKS]
    axes.update_datalim([(0, min(scores)), (0, max(scores))], updatex=False)  # One scale for all slices
    if parameter.choices:
        labels = [value if isinstance(value, str) else json.dumps(value) for value in parameter.choices]
        labels = [Path(label).stem if parameter.key == CONFIG else label[:24] for label in labels]
        slant: Any = {"rotation": 35, "ha": "right"} if len(labels) * max(map(len, labels)) > 32 else {}
        axes.set_xticks(range(len(labels)), labels, **slant)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    elif getattr(shape, "log", False):
        low, high = parameter.extremes()
        axes.set(xscale="log", xlim=(low / 1.15, high * 1.15))
        axes.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1,) if high / low > 100 else (1, 3) if high / low > 9 else (1, 2, 3, 5))
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.update_datalim([(end, 0) for end in parameter.extremes()], updatey=False)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=isinstance(shape, IntDistribution)))
    return _svg(axes)


def _scatter(axes: Axes, points: list[tuple[float, FrozenTrial]], best: FrozenTrial) -> None:
    for state, mark in _MARKS.items():
        if chosen := [(x, trial.value) for x, trial in points if trial.state == state]:
            across, up = zip(*chosen)
            axes.scatter(across, up, s=22, linewidths=1, **mark)
    for x, trial in points:
        if trial.number == best.number:
            axes.scatter([x], [trial.value or 0], s=45, color=_ORANGE, zorder=3)


def _axes(width: float, height: float, across: str, up: str) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot(xlabel=across, ylabel=up)


def _svg(axes: Any) -> str:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
