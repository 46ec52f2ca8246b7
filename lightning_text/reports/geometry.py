"""Where the marks go in the charts that `templates/parts.html` draws as SVG.

A leaderboard has hundreds of these, with a tooltip on each mark. Matplotlib would be too slow for them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lightning_text.reports import formats

_WIDTH, _HEIGHT, _LEFT, _BOTTOM = 1120, 330, 56, 290
_LETTER_WIDTH, _LINE_HEIGHT, _LONGEST_NAME = 6.6, 13, 32

Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Sequence[float], start: float, end: float, margin: float = 0.06) -> "Axis":
        room = (max(values) - min(values)) * margin or 0.01
        return cls(min(values) - room, max(values) + room, start, end)

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        from matplotlib.ticker import MaxNLocator

        values = [round(tick, 9) for tick in MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)]
        digits = max(len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values)
        return [
            (self(value), f"{abs(value):.{digits}f}")
            for value in values
            if max(self.low, 0) <= value <= min(self.high, 1)
        ]


class Cost(NamedTuple):
    """A logarithmic axis for something of which less is better."""

    key: str  # For the name of a file
    title: str
    shown: Callable[[float], str]
    ticks: Sequence[float]  # Round values. The first stands for zero, which a logarithmic axis lacks.


_TIMES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 120, 300, 600, 1200, 3600, 7200, 18000, 36000, 72000)
_COUNTS = tuple(digit * 10**power for power in range(11) for digit in (1, 3))
_ROUND = tuple(digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5))
LATENCY = Cost("latency", "Time for one typical row", formats.milliseconds, _ROUND)
BUNDLE_SIZE = Cost("size", "Size of the bundle", formats.megabytes, _ROUND)
TRAINING_TIME = Cost("training-time", "Training time", formats.duration, _TIMES)
PREDICTION_TIME = Cost("prediction-time", "Time to predict 10,000 rows", formats.duration, _TIMES)
PARAMETERS = Cost("parameters", "Parameters", formats.count, _COUNTS)


class Point(NamedTuple):
    """A model's cost, and its score with an interval."""

    name: str
    cost: float
    mean: float
    low: float
    high: float


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Which (cost, quality) points no other beats on one and equals or beats on the other, cheapest first."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda index: (points[index][0], -points[index][1])):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def cost_chart(points: Sequence[Point], cost: Cost, width: int = _WIDTH) -> dict[str, Any]:
    """Score against cost, in pixels from the top left."""
    logs = [math.log10(max(point.cost, cost.ticks[0])) for point in points]
    across = Axis(min(logs) - 0.2, max(logs) + 0.3, _LEFT, width - 10)
    up = Axis.around([value for point in points for value in (point.low, point.high)], _BOTTOM, 10)
    front = pareto_front([(point.cost, point.mean) for point in points])
    marks: list[dict[str, Any]] = [
        {"point": point, "x": across(log), "y": up(point.mean), "low": up(point.low), "high": up(point.high)}
        | {"front": index in front, "cost": cost.shown(point.cost)}
        for index, (point, log) in enumerate(zip(points, logs))
    ]
    _place_labels(marks, width)
    ticks = [(across(math.log10(tick)), cost.shown(tick)) for tick in cost.ticks]
    corners = [(marks[index]["x"], marks[index]["y"]) for index in front]
    return {
        "title": cost.title,
        "frame": {"width": width, "height": _HEIGHT, "left": _LEFT, "right": across.end, "bottom": _BOTTOM},
        "marks": marks,
        "front": [*corners, (across.end, corners[-1][1])],
        "across": [(x, text) for x, text in ticks if _LEFT <= x <= width - 25],
        "up": up.ticks(6),
    }


def _place_labels(marks: list[dict[str, Any]], right: float) -> None:
    """Give each mark the first free place for its name, those on the front first. A mark with no room gets none."""
    taken = [(mark["x"] - 5, mark["y"] - 5, mark["x"] + 5, mark["y"] + 5) for mark in marks]
    for mark in sorted(marks, key=lambda mark: not mark["front"]):
        name = mark["point"].name
        text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        width = len(text) * _LETTER_WIDTH
        for dx, dy in ((dx, dy) for dy in (-10, 10, 0, -21, 21) for dx in (8, -8 - width)):
            x, y = mark["x"] + dx, mark["y"] + dy
            box = (x, y - _LINE_HEIGHT / 2, x + width, y + _LINE_HEIGHT / 2)
            clear = all(box[0] > o[2] or box[2] < o[0] or box[1] > o[3] or box[3] < o[1] for o in taken)
            if clear and box[0] > _LEFT and box[2] < right and box[1] > 0 and box[3] < _BOTTOM:
                taken.append(box)
                anchor = {"x": round(x if dx > 0 else x + width, 1), "anchor": "start" if dx > 0 else "end"}
                mark["label"] = {"text": text, "y": y + 4} | anchor
                break


def learning_curves(panels: dict[str, list[Curve]]) -> list[dict[str, Any]]:
    """A small panel for each name, with its curves of (step, score). All share one scale of scores."""
    if not panels:
        return []
    up = Axis.around([value for curves in panels.values() for curve in curves for _, value in curve], 112, 6)
    charts = []
    for name, curves in panels.items():
        last = max(curve[-1][0] for curve in curves)
        across = Axis(0, last or 1, 36, 204)
        lines = [[(across(step), up(value)) for step, value in curve] for curve in curves]
        charts.append({"name": name, "lines": lines, "up": up.ticks(4), "steps": f"{last:,.0f}"})
    return charts
