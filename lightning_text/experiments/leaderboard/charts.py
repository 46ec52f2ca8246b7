"""Which of a board's models and figures go into each chart. `reports` draws them."""

import math
from collections.abc import Iterator
from typing import Any

from lightning_text.experiments.leaderboard.boards import Board, Row
from lightning_text.reports import geometry
from lightning_text.reports.formats import score
from lightning_text.reports.geometry import Axis, Cost, Point


def in_focus(board: Board) -> list[Row]:
    """The rows that set the scales. The majority baseline is often so far down that it would squash the rest."""
    rest = [row for row in board.rows if row.result["model"] != "majority"]
    if not rest:
        return board.rows
    low, high = min(row.low for row in rest), max(row.high for row in rest)
    return [row for row in board.rows if row.mean >= low - (high - low) / 2]


def off_scale(board: Board) -> list[Row]:
    shown = {row.name for row in in_focus(board)}
    return [row for row in board.rows if row.name not in shown]


def interval_axis(board: Board) -> Axis:
    rows = in_focus(board)
    published = [each.value for row in rows for each in row.published if each.metric == board.metric]
    values = [value for row in rows for value in (row.low, row.high, *row.values(), *published)]
    return Axis.around(values, 8, 252, 0.02)


def cost_charts(board: Board) -> list[dict[str, Any]]:
    return [geometry.cost_chart(points, cost) for cost, points in _cost_points(board).items()]


def _cost_points(board: Board) -> dict[Cost, list[Point]]:
    """Each cost that was measured for some model, with a point for each such model."""
    points: dict[Cost, list[Point]] = {cost: [] for cost in _costs(board.rows[0])}
    for row in in_focus(board):
        for cost, value in _costs(row).items():
            if value is not None:
                points[cost].append(Point(row.name, value, row.mean, row.low, row.high))
    return {cost: found for cost, found in points.items() if found}


def _costs(row: Row) -> dict[Cost, float | None]:
    return {
        geometry.LATENCY: row.bundle_cost("milliseconds"),
        geometry.BUNDLE_SIZE: row.bundle_cost("megabytes"),
        geometry.TRAINING_TIME: row.cost("train_seconds"),
        geometry.PREDICTION_TIME: 1e4 / (row.cost("predict_rows_per_s") or 1),
        geometry.PARAMETERS: row.cost("parameters"),
    }


def learning_curves(board: Board) -> list[dict[str, Any]]:
    """A panel for each model that was validated more than once, with a line for each seed."""
    panels: dict[str, list[geometry.Curve]] = {}
    for row in board.rows:
        curves = [[point for point in run.curve(board.metric) if math.isfinite(sum(point))] for run in row.runs]
        if any(len(curve) > 1 for curve in curves):
            panels[row.name] = [curve for curve in curves if curve]
    return geometry.learning_curves(panels)


def pdf_plots(board: Board) -> Iterator[tuple[str, bytes]]:
    """The plots of scores, and of score against each cost, each with a word for its file's name."""
    from lightning_text.reports import charts

    label = f"Test {board.metric_name} on {board.name}" + (" (synthetic data)" if board.result.get("synthetic") else "")
    rows = [charts.Interval(row.name, row.mean, row.low, row.high, row.verdict) for row in in_focus(board)]
    note = " ".join(f"Off the scale: {row.name}, {score(row.mean)}." for row in off_scale(board))
    yield "scores", charts.score_intervals(rows, label, note)
    if len(board.rows) > 1:
        for cost, points in _cost_points(board).items():
            yield cost.key, charts.score_against_cost(points, cost, label, note)
