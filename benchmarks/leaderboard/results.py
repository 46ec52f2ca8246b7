"""The committed results: the leaderboard's CSV columns, and what a reader needs once the run folders are gone."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.leaderboard import Board, build_leaderboard
from lightning_text.experiments.leaderboard.tables import csv_text, records
from lightning_text.experiments.leaderboard.wording import machine
from lightning_text.experiments.suite.spec import load_suite
from lightning_text.experiments.sweep import load_spec
from lightning_text.files import write_text

ROOT = Path(__file__).parents[2]
PATH = ROOT / "benchmarks" / "results" / "leaderboard.csv"
TITLES = {
    "trec": "TREC",
    "sst2": "SST-2",
    "sst2_phrases": "SST-2 with phrases",
    "imdb": "IMDB",
    "reuters_r90": "Reuters R90",
    "thucnews": "THUCNews",
    "sick": "SICK",
    "trecqa_raw": "TrecQA",
    "wikiqa": "WikiQA",
}
SUITES = ("sentences", "documents", "multilabel", "chinese", "nli", "qa", "all")
Record = dict[str, Any]
Tables = dict[str, list[Record]]


def read(path: Path = PATH) -> list[Record]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tables(path: Path = PATH) -> Tables:
    """Each dataset's rows for the metric that it is ranked by, the best first."""
    ranked: Tables = {}
    for row in read(path):
        if row["rank"]:
            ranked.setdefault(row["dataset"], []).append(row)
    return ranked


def missing(tables: Tables) -> dict[str, list[str]]:
    """By dataset, the models that a suite names and the results lack."""
    lacking = {}
    for suite in (load_suite(ROOT / "configs" / "suites" / f"{name}.yaml") for name in SUITES):
        for dataset, layer in suite.datasets.items():
            run = {row["model"] for row in tables.get(dataset, ())}
            lacking[dataset] = [model for model in layer.models or suite.models if model not in run]
    return {dataset: models for dataset, models in lacking.items() if models}


def record(folders: Sequence[Path], path: Path = PATH) -> None:
    """Replace whole datasets, since ranks and tests hold only among runs that were compared together."""
    leaderboard = build_leaderboard(folders)
    if leaderboard.unranked:
        first = leaderboard.unranked[0]
        raise UserError(f"Nothing was recorded, as {first.folder} cannot be ranked. {first.reason}")
    new = [row for board in leaderboard.boards for row in _records(board)]
    kept = [row for row in read(path) if row["dataset"] not in {each["dataset"] for each in new}]
    order = list(dict.fromkeys([*TITLES, *(row["dataset"] for row in kept + new)]))
    write_text(path, csv_text(sorted(kept + new, key=lambda row: order.index(row["dataset"]))))


def _records(board: Board) -> Iterator[Record]:
    phrases = board.rows[0].runs[0].config.get("data.phrases")
    dataset = board.result["dataset"] + ("_phrases" if phrases else "")
    rows = {row.name: row for row in board.rows}
    for each in records(board):
        row = rows[each["model"]]
        sweep = ROOT / "sweeps" / "tuned" / row.name / f"{dataset}.yaml"
        yield each | {
            "dataset": dataset,
            "tuning_trials": row.trials or (load_spec(sweep).trials if sweep.exists() else 0),
            "max_epochs": None if row.baseline else row.runs[0].config.get("trainer.max_epochs"),
            "train_rows": board.result["rows"]["train"],
            "test_examples": board.examples,
            "hardware": machine(row.runs[0]),
        }
