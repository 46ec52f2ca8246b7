"""`lt-run list`: the models, the datasets and the runs, without importing torch."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from lightning_text.cli.arguments import CommandParser
from lightning_text.data.catalogue import describe
from lightning_text.models.registry import TASK_KINDS, registry
from lightning_text.safe_text import printable
from lightning_text.store.run_files import RUNS
from lightning_text.text.task_kinds import trains_on


def main(argv: list[str]) -> None:
    parser = CommandParser("list", "List the models, the datasets or your runs.")
    parser.add_argument("what", choices=["models", "datasets", "runs"], nargs="?", default="models")
    parser.add_argument("folder", metavar="DIR", nargs="?", help="where to look for runs (default: runs)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    args = parser.parse_intermixed_args(argv)
    if args.what == "runs":
        _list_runs(args.folder or RUNS, args.json)
        return
    if args.folder:
        parser.error("Only `list runs` takes a folder")
    entries = _models() if args.what == "models" else describe()
    if args.json:
        print(json.dumps(entries, indent=2))
    elif args.what == "models":
        rows = [
            [e["name"], *("yes" if trains_on(e["tasks"], kind) else "-" for kind in TASK_KINDS), e["summary"]]
            for e in entries
        ]
        _table(["model", *TASK_KINDS, "what it is"], rows)
        print("\nTrain one with: lt-run fit --config configs/<model>.yaml")
    else:
        _table(["dataset", "task", "train", "val", "test", "from", "credit"], [_dataset_row(e) for e in entries])
        print("\nRows are the official counts; a missing split is carved from train. --json adds licences.")


def _list_runs(folder: str | Path, as_json: bool) -> None:
    from lightning_text.experiments.listing import list_runs

    runs = list_runs(folder)
    if as_json:
        print(json.dumps(runs, indent=2))
    elif not runs:
        print(f"There are no runs in {printable(folder)}. Train one with `lt-run fit`, or name another folder.")
    else:
        _table(["run", "model", "data", "score", "state", "date"], list(map(_run_row, runs)))
        if problems := [f"{run['run_dir']}: {run['problem']}" for run in runs if run["problem"]]:
            print("", *map(printable, problems), sep="\n")


def _run_row(run: dict[str, Any]) -> list[str]:
    score = None if run["score"] is None else f"{run['score']:.4f} {run['split']} {run['metric']}"
    date = f"{datetime.fromisoformat(run['date']):%Y-%m-%d %H:%M}"
    return [
        printable(cell or "-") for cell in (run["run_dir"], run["model"], run["dataset"], score, run["state"], date)
    ]


def _models() -> list[dict[str, Any]]:
    fields = ("name", "tasks", "baseline", "summary", "config", "class_path")
    entries = sorted(registry().values(), key=lambda entry: entry.baseline)
    return [{field: getattr(entry, field) for field in fields} for entry in entries if entry.tasks != ("text",)]


def _dataset_row(entry: dict[str, Any]) -> list[str]:
    counts = (f"{entry['rows'][split]:,}" if entry["rows"].get(split) else "-" for split in ("train", "val", "test"))
    origin = "synthetic" if entry.get("synthetic") else "disk" if entry["local"] else "download"
    return [entry["name"], "multilabel" if entry["multilabel"] else entry["task"], *counts, origin, entry["credit"]]


def _table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
