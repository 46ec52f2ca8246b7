"""The geometry of the page's charts. The template draws it as inline SVG, so that marks have tooltips."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from lightning_text.experiments.leaderboard import wording
from lightning_text.experiments.leaderboard.boards import Board, Row

WIDTH, HEIGHT, LEFT, BOTTOM = 1120, 330, 56, 290
_LETTER, _LINE, _LONGEST = 6.6, 13, 32  # A label's size in pixels, and in letters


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
        values = [round(tick, 9) for tick in MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)]
        digits = max(len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values)
        return [
            (self(value), f"{abs(value):.{digits}f}")
            for value in values
            if max(self.low, 0) <= value <= min(self.high, 1)
        ]


class Cost(NamedTuple):
    title: str
    of: Callable[[Any], float]
    shown: Callable[[float], str]
    marks: Sequence[float]  # Round values for its axis. The first stands for zero, which a logarithmic axis lacks.


_TIMES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 120, 300, 600, 1200, 3600, 7200, 18000, 36000, 72000)
_COUNTS = tuple(digit * 10**power for power in range(11) for digit in (1, 3))
COSTS = (
    Cost("Training time", lambda row: row.cost("train_seconds"), wording.duration, _TIMES),
    Cost(
        "Time to predict 10,000 rows", lambda row: 1e4 / (row.cost("predict_rows_per_s") or 1), wording.duration, _TIMES
    ),
    Cost("Parameters", lambda row: row.cost("parameters"), wording.count, _COUNTS),
)
ROUND = tuple(digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5))
BUNDLE_COSTS = (
    Cost("Time for one typical row", lambda row: row.bundle_cost("milliseconds"), wording.milliseconds, ROUND),
    Cost("Size of the bundle", lambda row: row.bundle_cost("megabytes"), wording.megabytes, ROUND),
)


def costs_of(board: Board) -> list[Cost]:
    return [cost for cost in (*BUNDLE_COSTS, *COSTS) if any(cost.of(row) is not None for row in in_focus(board))]


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Which (cost, quality) points no other beats on one and equals or beats on the other, cheapest first."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda index: (points[index][0], -points[index][1])):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def in_focus(board: Board) -> list[Row]:
    """The rows that set the scales. The majority baseline is often so far down that it would squash the rest."""
    rest = [row for row in board.rows if row.result["model"] != "majority"]
    if not rest:
        return board.rows
    low, high = min(row.low for row in rest), max(row.high for row in rest)
    return [row for row in board.rows if row.mean >= low - (high - low) / 2]


def interval_axis(board: Board) -> Axis:
    rows = in_focus(board)
    published = [each.value for row in rows for each in row.published if each.metric == board.metric]
    return Axis.around(
        [value for row in rows for value in (row.low, row.high, *row.values(), *published)], 8, 252, 0.02
    )


def cost_chart(board: Board, cost: Cost) -> dict[str, Any]:
    rows = in_focus(board)
    chart = scatter([row for row in rows if cost.of(row) is not None], cost)
    return chart | {"off_scale": [row for row in board.rows if not any(row is shown for shown in rows)]}


def scatter(rows: Sequence[Any], cost: Cost) -> dict[str, Any]:
    """Quality against cost, for anything with a `name`, a `mean`, and an interval from `low` to `high`."""
    logs = [math.log10(max(cost.of(row), cost.marks[0])) for row in rows]
    across = Axis(min(logs) - 0.2, max(logs) + 0.3, LEFT, WIDTH - 10)
    up = Axis.around([value for row in rows for value in (row.low, row.high)], BOTTOM, 10)
    front = pareto_front([(cost.of(row), row.mean) for row in rows])
    points: list[dict[str, Any]] = [
        {"row": row, "x": across(log), "y": up(row.mean), "low": up(row.low), "high": up(row.high)}
        | {"front": index in front, "cost": cost.shown(cost.of(row))}
        for index, (row, log) in enumerate(zip(rows, logs))
    ]
    _place_labels(points)
    steps = "".join(f"H{points[index]['x']}V{points[index]['y']}" for index in front[1:])
    marks = [(across(math.log10(mark)), cost.shown(mark)) for mark in cost.marks]
    return {
        "title": cost.title,
        "points": points,
        "front": f"M{points[front[0]]['x']},{points[front[0]]['y']}{steps}H{across.end}",
        "across": [(x, text) for x, text in marks if LEFT <= x <= WIDTH - 25],
        "up": up.ticks(6),
        "off_scale": [],
    }


def _place_labels(points: list[dict[str, Any]]) -> None:
    """Give each point the first free place for its name, the front first. One with no room keeps only its tooltip."""
    taken = [(point["x"] - 5, point["y"] - 5, point["x"] + 5, point["y"] + 5) for point in points]
    for point in sorted(points, key=lambda point: not point["front"]):
        name = point["row"].name
        text = name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…"
        width = len(text) * _LETTER
        for dx, dy in ((dx, dy) for dy in (-10, 10, 0, -21, 21) for dx in (8, -8 - width)):
            x, y = point["x"] + dx, point["y"] + dy
            box = (x, y - _LINE / 2, x + width, y + _LINE / 2)
            clear = all(box[0] > o[2] or box[2] < o[0] or box[1] > o[3] or box[3] < o[1] for o in taken)
            if clear and box[0] > LEFT and box[2] < WIDTH and box[1] > 0 and box[3] < BOTTOM:
                taken.append(box)
                anchor = {"x": round(x if dx > 0 else x + width, 1), "anchor": "start" if dx > 0 else "end"}
                point["label"] = {"text": text, "y": y + 4} | anchor
                break


def learning_curves(board: Board) -> list[dict[str, Any]]:
    """A small panel for each model that was validated more than once: a line for each seed, on one scale."""
    panels = []
    for row in board.rows:
        curves = [[p for p in run.curve(board.metric) if math.isfinite(sum(p))] for run in row.runs]
        if any(len(curve) > 1 for curve in curves):
            panels.append((row, [curve for curve in curves if curve]))
    if not panels:
        return []
    up = Axis.around([value for _, curves in panels for curve in curves for _, value in curve], 112, 6)
    charts = []
    for row, curves in panels:
        last = max(curve[-1][0] for curve in curves)
        across = Axis(0, last or 1, 36, 204)
        lines = [[(across(step), up(value)) for step, value in curve] for curve in curves]
        charts.append({"row": row, "lines": lines, "up": up.ticks(4), "steps": f"{last:,.0f}"})
    return charts
