"""What the search's report.html shows."""

from pathlib import Path
from typing import Any

from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.reports.geometry import BUNDLE_SIZE, LATENCY, Point, cost_chart
from lightning_text.reports.page import render
from lightning_text.store.files import write_text

_FAR_BEHIND = 0.15


def write_report(path: Path, summary: dict[str, Any]) -> None:
    attempts, metric = _plotted(summary["attempts"]), summary["shown_metric"]
    # A model that has failed to learn would squash the rest.
    floor = min(row["val"][metric] for row in summary["attempts"] if row["roles"]) - _FAR_BEHIND
    times, sizes, off_scale = [], [], []
    for name, row in attempts:
        score = row["val"][metric]
        point = Point(name, row["milliseconds"], score, score, score)
        if score < floor:
            off_scale.append(point)
        else:
            times.append(point)
            sizes.append(point._replace(cost=row["size"] / 1e6))
    plots = [cost_chart(times, LATENCY), cost_chart(sizes, BUNDLE_SIZE)] if times else []
    write_text(path, render("auto", **{"fast": None} | summary, plots=plots, off_scale=off_scale, names=METRIC_NAMES))


def _plotted(attempts: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """The chosen models and the best of each family, with names. A family's other attempts would lie on top of it."""
    plotted, families = [], set()
    for row in sorted(attempts, key=lambda row: not row["roles"]):
        if row["milliseconds"] is not None and (row["roles"] or row["family"] not in families):
            families.add(row["family"])
            plotted.append((f"{' and '.join(row['roles'])}: {row['family']}" if row["roles"] else row["family"], row))
    return plotted
