"""The README's picture: each model's test score against the time that its bundle takes for one row."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.leaderboard.datasets import CHECKS, DATASETS, ROOT
from benchmarks.leaderboard.results import Record, Tables
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.reports.geometry import pareto_front

PATH = ROOT / "docs" / "images" / "costs.png"
_DATASETS = ("trec", "sick", "wikiqa")
_FRONT, _OTHERS = "#0b7f5c", "#9aa4b2"
_NAME: dict[str, Any] = {"ha": "right", "va": "center", "fontsize": 9, "color": _FRONT}
_LEADER = {"arrowstyle": "-", "color": _OTHERS, "linewidth": 0.5, "relpos": (1, 0.5), "shrinkA": 0}


def draw(tables: Tables, path: Path) -> None:
    timed = {
        dataset: [
            row for row in tables.get(dataset, []) if row.get("bundle_milliseconds") and row["model"] not in CHECKS
        ]
        for dataset in _DATASETS
    }
    if not all(timed.values()):
        return
    figure = Figure(figsize=(12, 4), dpi=110, layout="constrained")
    for axes, dataset in zip(figure.subplots(1, len(_DATASETS)), _DATASETS):
        _panel(axes, dataset, timed[dataset])
    figure.supxlabel(
        "Milliseconds for the exported model to answer one row. Nothing is both quicker and better than a named model.",
        fontsize=10,
    )
    figure.savefig(path)


def _panel(axes: Axes, dataset: str, rows: list[Record]) -> None:
    points = [(float(row["bundle_milliseconds"]), float(row["mean"])) for row in rows]
    front = pareto_front(points)
    axes.plot(*zip(*points), "o", color=_OTHERS, markersize=4)
    axes.step(*zip(*(points[index] for index in front)), "o-", where="post", color=_FRONT, markersize=5, linewidth=1)
    axes.set_xscale("log")
    axes.margins(x=0.12, y=0.12)
    axes.set_xlim(left=min(points)[0] / 6)
    low, high = axes.get_ylim()
    height, line = low, (high - low) / 18
    for index in front:  # Names stack upwards, where there are no points.
        height = max(points[index][1] + line / 2, height + line)
        place = points[index][0] / 1.4, height
        axes.annotate(rows[index]["model"], points[index], place, arrowprops=_LEADER, **_NAME)
    axes.set_ylim(top=max(high, height + line))
    title = f"{DATASETS[dataset].title}, test {METRIC_NAMES[rows[0]['metric']]}"
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="both", labelsize=9, length=0)
    axes.grid(color="#e3e6ea")
    axes.spines[:].set_visible(False)
