"""`lt-run list`: the models and the datasets, without importing torch."""

import json
from typing import Any

from lightning_text.cli.arguments import CommandParser
from lightning_text.data.catalogue import describe
from lightning_text.models.registry import TASK_KINDS, registry


def main(argv: list[str]) -> None:
    parser = CommandParser("list", "List the models or the datasets.")
    parser.add_argument("what", choices=["models", "datasets"], nargs="?", default="models")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    args = parser.parse_args(argv)
    entries = _models() if args.what == "models" else describe()
    if args.json:
        print(json.dumps(entries, indent=2))
    elif args.what == "models":
        rows = [
            [e["name"], *("yes" if kind in e["tasks"] else "-" for kind in TASK_KINDS), e["summary"]] for e in entries
        ]
        _table(["model", *TASK_KINDS, "what it is"], rows)
        print("\nTrain one with: lt-run fit --config configs/<model>.yaml")
    else:
        _table(["dataset", "task", "train", "val", "test", "from", "credit"], [_dataset_row(e) for e in entries])
        print("\nRows are the official counts; a missing split is carved from train. --json adds licences.")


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
