"""The committed results: the leaderboard's CSV columns, and what a reader needs once the run folders are gone."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.leaderboard.merging import Record, merged
from lightning_text.errors import UserError
from lightning_text.experiments.leaderboard import Board, build_leaderboard
from lightning_text.experiments.leaderboard.tables import csv_text, records
from lightning_text.experiments.leaderboard.wording import machine
from lightning_text.experiments.suite.folder import TUNING
from lightning_text.experiments.suite.spec import load_suite
from lightning_text.experiments.sweep import load_spec
from lightning_text.store.files import write_text

ROOT = Path(__file__).parents[2]
PATH = ROOT / "benchmarks" / "results" / "leaderboard.csv"
TITLES = {
    "trec": "TREC",
    "sst2": "SST-2",
    "sst2_phrases": "SST-2 with phrases",
    "clinc": "CLINC150",
    "imdb": "IMDB",
    "reuters_r90": "Reuters R90",
    "thucnews": "THUCNews",
    "wisesight": "Wisesight",
    "sick": "SICK",
    "snli": "SNLI (partial)",
    "stsb": "STS-B",
    "trecqa_raw": "TrecQA",
    "wikiqa": "WikiQA",
}
SUITES = (
    "sentences",
    "intents",
    "documents",
    "multilabel",
    "chinese",
    "thai",
    "nli",
    "snli",
    "similarity",
    "qa",
    "all",
)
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
    """For each dataset that the page covers, the models that a suite names and the results lack."""
    lacking = {}
    for suite in (load_suite(ROOT / "configs" / "suites" / f"{name}.yaml") for name in SUITES):
        for dataset, layer in suite.datasets.items():
            run = {row["model"] for row in tables.get(dataset, ())}
            lacking[dataset] = [model for model in layer.models or suite.models if model not in run]
    return {dataset: models for dataset, models in lacking.items() if models and dataset in TITLES}


def record(folders: Sequence[Path], path: Path = PATH) -> None:
    """Replace the rows of the models that these folders hold."""
    leaderboard = build_leaderboard(folders)
    searches = [folder.expanduser() / TUNING for folder in folders]  # Trials have no test score, by design.
    if first := next((run for run in leaderboard.unranked if not any(map(run.folder.is_relative_to, searches))), None):
        raise UserError(f"Nothing was recorded, as {first.folder} cannot be ranked. {first.reason}")
    datasets: Tables = {name: [] for name in TITLES}
    for row in read(path):
        datasets.setdefault(row["dataset"], []).append(row)
    for board in leaderboard.boards:
        new = list(_records(board))
        datasets[new[0]["dataset"]] = merged(datasets.get(new[0]["dataset"], []), new)
    write_text(path, csv_text([row for rows in datasets.values() for row in rows]))


def _records(board: Board) -> Iterator[Record]:
    phrases = board.rows[0].runs[0].config.get("data.phrases")
    dataset = board.result["dataset"] + ("_phrases" if phrases else "")
    rows = {row.name: row for row in board.rows}
    for each in records(board):
        row = rows[each["model"]]
        sweep = ROOT / "sweeps" / "tuned" / row.name / f"{dataset}.yaml"
        swept = sweep.exists() and "configs/tuned/" in row.command
        yield each | {
            "dataset": dataset,
            "tuning_trials": row.trials or (load_spec(sweep).trials if swept else 0),
            "command": re.sub(r"--teacher=\S+", "--teacher=runs/teacher", row.command),
            "max_epochs": None if row.baseline else row.runs[0].config.get("trainer.max_epochs"),
            "train_rows": board.result["rows"]["train"],
            "test_examples": board.examples,
            "hardware": machine(row.runs[0]),
        }
