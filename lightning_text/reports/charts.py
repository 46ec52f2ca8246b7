"""Every chart that Matplotlib draws: as SVG for a page, or as PDF for a paper. They take plain numbers and names."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from itertools import accumulate
from typing import Any, NamedTuple, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import font_manager, style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_text.reports.geometry import Cost, Point, cost_chart
from lightning_text.safe_text import printable

P = ParamSpec("P")

# These read on a light page and on a dark one. A page's text takes its colour from style.css.
_BLUE, _GREEN, _GREY, _ORANGE = "#3574ee", "#0f9069", "#8b95a3", "#ea580c"
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # Names are users' text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _GREY,
    "grid.alpha": 0.2,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.minor.size": 0,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}
# For the scripts that Matplotlib's own font lacks, on Linux, macOS and Windows
_OTHER_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Noto Sans Thai", "Noto Sans Devanagari"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Leelawadee UI", "Nirmala UI"),
)
_TRIAL_MARKS: dict[str, dict[str, Any]] = {
    "complete": {"color": _BLUE, "marker": "o", "label": "complete"},
    "pruned": {"color": _GREY, "marker": "x", "label": "pruned (score when stopped)"},
}
_VERDICT_MARKS: dict[str, dict[str, Any]] = {  # Their shapes differ too, for print in black and white.
    "best": {"color": _GREEN, "marker": "s", "label": "best"},
    "tied": {"color": _BLUE, "marker": "o", "label": "too noisy to tell"},
    "behind": {"color": _GREY, "marker": "o", "markerfacecolor": "white", "label": "behind"},
}


@contextmanager
def _styled(**changes: Any) -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE, changes]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def _as_svg(draw: Callable[P, Axes]) -> Callable[P, Markup]:
    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        text, metadata = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
        with _styled():
            figure: Any = draw(*args, **kwargs).figure
            figure.savefig(text, format="svg", metadata=metadata, transparent=True)
        return Markup("<svg" + text.getvalue().partition("<svg")[2])

    return svg


def _as_pdf(draw: Callable[P, Axes]) -> Callable[P, bytes]:
    @wraps(draw)
    def pdf(*args: P.args, **kwargs: P.kwargs) -> bytes:
        file = io.BytesIO()
        with _styled(**{"font.family": _fonts()}):
            figure: Any = draw(*args, **kwargs).figure
            figure.savefig(file, format="pdf", metadata={"CreationDate": None}, bbox_inches="tight", pad_inches=0.03)
        return file.getvalue()

    return pdf


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _OTHER_FONTS if name in installed)]


def _axes(width: float, height: float, across: str, up: str, **limits: Any) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot(xlabel=across, ylabel=up, **limits)


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(printable(name), width)


# A sweep


class Trial(NamedTuple):
    number: int
    state: str  # complete or pruned
    score: float
    best: bool
    curve: Sequence[tuple[int, float]]  # The best score so far, after each validation


@_as_svg
def trial_history(trials: Sequence[Trial], last_number: int, metric: str, lower_is_better: bool) -> Axes:
    axes = _axes(4.8, 3.4, "trial", metric)
    complete = [trial for trial in trials if trial.state == "complete"]
    record = list(accumulate((trial.score for trial in complete), min if lower_is_better else max))
    numbers = [*(trial.number for trial in complete), last_number]
    axes.step(numbers, [*record, record[-1]], where="post", color=_ORANGE, linewidth=1, label="best so far")
    _scatter_trials(axes, [(trial.number, trial) for trial in trials])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.figure.legend(loc="outside upper center", ncols=3)
    return axes


@_as_svg
def trial_curves(trials: Sequence[Trial], metric: str) -> Axes:
    axes = _axes(4.8, 3.4, "validations", f"best {metric} so far")
    for trial in sorted(trials, key=lambda trial: trial.best):
        if trial.curve:
            mark: Any = _TRIAL_MARKS[trial.state] | ({"color": _ORANGE} if trial.best else {})
            axes.plot(*zip(*trial.curve), linewidth=1, markevery=[-1], markersize=4, **mark)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return axes


@_as_svg
def importance(shares: dict[str, float]) -> Axes:
    axes = _axes(7, 0.7 + 0.32 * len(shares), "share of importance", "")
    bars = axes.barh([_wrapped(name, 48) for name in shares], list(shares.values()), color=_BLUE, height=0.6)
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.invert_yaxis()
    return axes


class Range(NamedTuple):
    low: float
    high: float
    log: bool
    integer: bool


@_as_svg
def parameter_slice(
    name: str, values: Range | list[str], points: list[tuple[float, Trial]], scores: Sequence[float], metric: str
) -> Axes:
    """The score against one parameter, whose `values` are a range or named choices. All `scores` fit the scale."""
    axes = _axes(3.2, 2.6, _wrapped(name, 40), metric)
    _scatter_trials(axes, points)
    axes.update_datalim([(0, min(scores)), (0, max(scores))], updatex=False)
    if not isinstance(values, Range):
        slant: Any = {"rotation": 35, "ha": "right"} if len(values) * max(map(len, values)) > 32 else {}
        axes.set_xticks(range(len(values)), list(map(printable, values)), **slant)
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif values.log:
        ratio = values.high / values.low
        digits = (1,) if ratio > 100 else (1, 3) if ratio > 9 else (1, 2, 3, 5)
        axes.set(xscale="log", xlim=(values.low / 1.15, values.high * 1.15))
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=digits))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.update_datalim([(values.low, 0), (values.high, 0)], updatey=False)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=values.integer))
    return axes


def _scatter_trials(axes: Axes, points: list[tuple[float, Trial]]) -> None:
    for state, mark in _TRIAL_MARKS.items():
        if chosen := [(x, trial.score) for x, trial in points if trial.state == state]:
            across, up = zip(*chosen)
            axes.scatter(across, up, s=22, linewidths=1, **mark)
    for x, trial in points:
        if trial.best:
            axes.scatter([x], [trial.score], s=45, color=_ORANGE, zorder=3)


# A review


@_as_svg
def reliability(claimed: np.ndarray, observed: np.ndarray, counts: np.ndarray) -> Axes:
    axes = _axes(3.6, 3, "probability given", "share that was right", xlim=(-0.04, 1.04), ylim=(-0.04, 1.06))
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1)
    axes.plot(claimed, observed, color=_BLUE, linewidth=1)
    axes.scatter(claimed, observed, 6 + 90 * np.sqrt(counts / counts.max()), _BLUE, zorder=3)
    return axes


@_as_svg
def coverage(covered: np.ndarray, precision: np.ndarray) -> Axes:
    axes = _axes(3.6, 3, "coverage", "precision", xlim=(0, 1.02), ylim=(max(precision.min() - 0.03, 0), 1.003))
    axes.plot(covered, precision, color=_BLUE, marker="o", markersize=4, markevery=[-1], clip_on=False)
    return axes


@_as_svg
def accuracy_by_length(names: list[str], values: list[float], intervals: Sequence[Sequence[float]]) -> Axes:
    axes = _axes(3.6, 3, "tokens", "accuracy", xlim=(-0.5, len(names) - 0.5))
    reach = np.abs(np.array(intervals).T - values)
    axes.errorbar(range(len(names)), values, reach, fmt="o", color=_BLUE, ecolor=_GREY, capsize=3)
    axes.set_xticks(range(len(names)), names, fontsize=7)
    return axes


# A leaderboard, for a paper


class Interval(NamedTuple):
    name: str
    mean: float
    low: float
    high: float
    verdict: str  # best, tied or behind


@_as_pdf
def score_intervals(rows: Sequence[Interval], label: str, note: str) -> Axes:
    names = [_wrapped(row.name, 36) for row in rows]
    lines = max(name.count("\n") + 1 for name in names)
    axes = _axes(4.7, 0.9 + len(rows) * (0.06 + 0.14 * lines), _wrapped(label, 44), "", ylim=(len(rows) - 0.5, -0.5))
    for verdict, mark in _VERDICT_MARKS.items():
        if chosen := [(y, row.mean, row.low, row.high) for y, row in enumerate(rows) if row.verdict == verdict]:
            places, means, lows, highs = zip(*chosen)
            axes.hlines(places, lows, highs, color=mark["color"])
            axes.plot(means, places, linestyle="", markersize=5, **mark)
    axes.set_yticks(range(len(rows)), names)
    axes.grid(False, axis="y")
    axes.figure.legend(loc="outside upper right", ncols=3, handletextpad=0.1)
    _footnote(axes, note)
    return axes


@_as_pdf
def score_against_cost(points: Sequence[Point], cost: Cost, label: str, note: str) -> Axes:
    """The page's chart of the same, narrower. It is drawn in the page's pixels, which keep the names apart."""
    chart, pixels_per_inch = cost_chart(points, cost, width=560), 120
    frame = chart["frame"]
    size = (frame["right"] - frame["left"]) / pixels_per_inch, frame["bottom"] / pixels_per_inch
    axes = Figure(size).add_axes((0, 0, 1, 1), xlabel=f"{cost.title} (log scale)", ylabel=_wrapped(label, 40))
    axes.set_xticks([x for x, _ in chart["across"]], [text for _, text in chart["across"]], fontsize=8)
    axes.set_yticks([y for y, _ in chart["up"]], [text for _, text in chart["up"]], fontsize=8)
    axes.set(xlim=(frame["left"], frame["right"]), ylim=(frame["bottom"], 0))
    axes.step(*zip(*chart["front"]), where="post", color=_GREEN, linestyle="--", linewidth=1)
    for mark in chart["marks"]:
        colour = _GREEN if mark["front"] else _GREY
        axes.plot([mark["x"], mark["x"]], [mark["low"], mark["high"]], color=colour, alpha=0.4, linewidth=1.2)
        axes.plot(mark["x"], mark["y"], "o", color=colour, markersize=5)
        if name := mark.get("label"):
            side = "left" if name["anchor"] == "start" else "right"
            axes.text(name["x"], name["y"], printable(name["text"]), ha=side, fontsize=7)
    unnamed = sorted((mark["point"] for mark in chart["marks"] if "label" not in mark), key=lambda point: point.cost)
    if unnamed:
        note += f" Not labelled, from the left: {', '.join(point.name for point in unnamed)}."
    _footnote(axes, note.strip())
    return axes


def _footnote(axes: Axes, note: str) -> None:
    below_label: Any = {"xycoords": axes.xaxis.label, "xytext": (0, -3), "textcoords": "offset points"}
    axes.annotate(_wrapped(note, 60), (0.5, 0), ha="center", va="top", fontsize=7, **below_label)
