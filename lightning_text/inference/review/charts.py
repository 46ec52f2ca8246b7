"""The page's figures, as SVG. They hold numbers only, none of the user's text."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from lightning_text.inference.review.findings import Length
from lightning_text.text.reliability import Reliability

_BLUE, _GREY = "#2563eb", "#8b95a3"
_STYLE: Any = {"font.size": 9, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


def charts(bands: Reliability, curve: tuple[np.ndarray, np.ndarray], lengths: list[Length]) -> dict[str, str]:
    with rc_context(_STYLE):
        return {"reliability": _reliability(bands), "coverage": _coverage(*curve), "lengths": _lengths(lengths)}


def _reliability(bands: Reliability) -> str:
    axes = _axes("probability given", "share that was right", xlim=(-0.04, 1.04), ylim=(-0.04, 1.06))
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1)
    axes.plot(bands.claimed, bands.observed, color=_BLUE, linewidth=1)
    axes.scatter(bands.claimed, bands.observed, 6 + 90 * np.sqrt(bands.counts / bands.counts.max()), _BLUE, zorder=3)
    return _svg(axes)


def _coverage(coverage: np.ndarray, precision: np.ndarray) -> str:
    axes = _axes("coverage", "precision", xlim=(0, 1.02), ylim=(max(precision.min() - 0.03, 0), 1.003))
    axes.plot(coverage, precision, color=_BLUE, marker="o", markersize=4, markevery=[-1], clip_on=False)
    return _svg(axes)


def _lengths(lengths: list[Length]) -> str:
    axes = _axes("tokens", "accuracy", xlim=(-0.5, len(lengths) - 0.5))
    values = np.array([length.accuracy.value for length in lengths])
    reach = np.abs(np.array([length.accuracy.interval for length in lengths]).T - values)
    axes.errorbar(range(len(values)), values, reach, fmt="o", color=_BLUE, ecolor=_GREY, capsize=3)
    names = ("–".join(map(str, dict.fromkeys(length[:2]))) + f"\n{length.accuracy.of:,} rows" for length in lengths)
    axes.set_xticks(range(len(values)), list(names), fontsize=7)
    return _svg(axes)


def _axes(across: str, up: str, **limits: Any) -> Any:
    axes = Figure((3.6, 3), layout="constrained").add_subplot(xlabel=across, ylabel=up, **limits)
    axes.grid(color="#e9ecf0")
    return axes


def _svg(axes: Any) -> str:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
