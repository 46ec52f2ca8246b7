"""The page's first table: which model validation picks for each task, amount of data and limit on latency."""

import math
from collections.abc import Mapping

from benchmarks.leaderboard.datasets import CHECKS, DATASETS, SAMPLES
from benchmarks.leaderboard.results import Record, Tables
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.reports.formats import Table, milliseconds, score

_TASKS = dict.fromkeys((*SAMPLES, "trec"), "Classify a text") | {
    "clinc": "Pick one of 150 labels",
    "reuters_r90": "Give several labels",
    "imdb": "Classify a document",
    "wisesight": "Classify Thai",
    "sick": "Classify a pair",
    "stsb": "Score a pair",
    "walmart_amazon": "Match records",
    "wikiqa": "Rank answers",
    "wikiqa_search": "Search",
}
_LIMITS = {"Best": math.inf, "Best within 3 ms": 3, "Best within 1 ms": 1}


def choice(rows: list[Record], limit: float = math.inf) -> Record | None:
    """The best on validation of those that answer a row within `limit` milliseconds."""
    able = [row for row in rows if row["model"] not in CHECKS and _latency(row) <= limit]
    return max(able, key=lambda row: (float(row["val_mean"]), -_latency(row)), default=None)


def table(tables: Tables, waiting: Mapping[str, int]) -> Table:
    """`waiting` counts the models that each dataset lacks, any of which might change its line."""
    lines = [
        [
            task,
            f"{DATASETS[dataset].title}, {METRIC_NAMES[rows[0]['metric']]}",
            f"{int(rows[0]['train_rows']):,}",
            *(_cell(choice(rows, limit)) for limit in _LIMITS.values()),
            _cell(choice([row for row in rows if row["baseline"] == "True"])),
            f"{len(rows)} of {len(rows) + waiting[dataset]}" if any(map(waiting.get, _TASKS)) else "",
        ]
        for dataset, task in _TASKS.items()
        if (rows := tables.get(dataset))
    ]
    header = ["Task", "Measured on", "Training rows", *_LIMITS, "Baseline", "Models run so far"]
    return Table(header, lines).without_empty_columns()


def _latency(row: Record) -> float:
    return float(row.get("bundle_milliseconds") or math.inf)


def _cell(row: Record | None) -> str:
    if row is None:
        return ""
    time = f", {milliseconds(_latency(row))}" if math.isfinite(_latency(row)) else ""
    return f"{row['model']}: {score(float(row['mean']))}{time}"
