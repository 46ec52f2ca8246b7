"""report.html: one file that loads nothing else."""

from pathlib import Path
from typing import Any, NamedTuple

from lightning_text.experiments.leaderboard.page import templates
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.store.files import write_text

_FAR_BEHIND = 0.15


class _Point(NamedTuple):
    name: str
    mean: float
    low: float
    high: float
    milliseconds: float
    megabytes: float

    def bundle_cost(self, name: str) -> float:
        return getattr(self, name)


def write_report(path: Path, summary: dict[str, Any]) -> None:
    from lightning_text.experiments.leaderboard.charts import BUNDLE_COSTS, scatter

    points = _points(summary)
    # A model that has failed to learn would squash the rest.
    floor = min(row["val"][summary["shown_metric"]] for row in summary["attempts"] if row["roles"]) - _FAR_BEHIND
    shown, others = ([point for point in points if (point.mean >= floor) == near] for near in (True, False))
    plots = [scatter(shown, cost) | {"off_scale": others} for cost in BUNDLE_COSTS if shown]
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
