"""report.html: one file that loads nothing else."""

from pathlib import Path
from typing import Any, NamedTuple

from lightning_text.experiments.leaderboard.page import templates
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.files import write_text

_FAR_BEHIND = 0.15
_ROUND = tuple(digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5))


class _Point(NamedTuple):
    name: str
    mean: float
    low: float
    high: float
    milliseconds: float
    megabytes: float


def write_report(path: Path, summary: dict[str, Any]) -> None:
    from lightning_text.experiments.leaderboard.charts import Cost, scatter

    costs = (
        Cost("Time for one typical row", lambda point: point.milliseconds, "{:.3g} ms".format, _ROUND),
        Cost("Size of the bundle", lambda point: point.megabytes, "{:.4g} MB".format, _ROUND),
    )
    points = _points(summary)
    # A model that has failed to learn would squash the rest.
    floor = min(row["val"][summary["shown_metric"]] for row in summary["attempts"] if row["roles"]) - _FAR_BEHIND
    shown, others = ([point for point in points if (point.mean >= floor) == near] for near in (True, False))
    plots = [scatter(shown, cost) | {"off_scale": others} for cost in costs if shown]
    page = templates(__package__).get_template("report.html")
    write_text(path, page.render(summary, plots=plots, fast=summary.get("fast"), metric_names=METRIC_NAMES))


def _points(summary: dict[str, Any]) -> list[_Point]:
    """The chosen models, and the best of each family. A family's other attempts would lie on top of it."""
    points: dict[str, _Point] = {}
    for row in sorted(summary["attempts"], key=lambda row: not row["roles"]):
        if row["milliseconds"] is not None and (row["roles"] or row["family"] not in points):
            name = f"{' and '.join(row['roles'])}: {row['family']}" if row["roles"] else row["family"]
            score = row["val"][summary["shown_metric"]]
            point = _Point(name, score, score, score, row["milliseconds"], row["size"] / 1e6)
            points[name if row["family"] in points else row["family"]] = point
    return list(points.values())
