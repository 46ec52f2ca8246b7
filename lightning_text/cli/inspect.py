"""`lt-run inspect`: what is in a dataset. It trains nothing and does not import torch."""

import argparse
import json
from typing import Any

from lightning_text.cli.arguments import CommandParser, boolean, column, columns
from lightning_text.errors import UserError
from lightning_text.safe_text import printable

_MOST_LABELS = 50
_COLUMNS = {
    "pair": "the second text of a pair",
    "group": "an id whose rows stay in one split; for QA, the question's",
    "split": "train, val or test",
    "weight": "how much each training row counts",
    "time": "the dates: the latest rows become test",
}


def _listed(text: str) -> tuple[str | int, ...]:
    found = columns(text)
    return found if isinstance(found, tuple) else (found,)


def _parser() -> argparse.ArgumentParser:
    parser = CommandParser(
        "inspect",
        "Show a dataset's splits, labels, lengths, duplicates and leaks, as `fit` would see them.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("D", nargs="?", default=None, help="a catalogue name, a file, a folder, or hf:owner/name")
    parser.add_argument("--json", action="store_true", default=False, help="print one JSON object")

    def option(name: str, meaning: str, **settings: Any) -> None:
        parser.add_argument(f"--data.{name}", dest=name, help=meaning, **settings)

    option("dataset", "the same as D", metavar="D")
    option(
        "task",
        "by default the columns decide",
        choices=("classification", "nli", "qa", "retrieval", "regression", "text"),
    )
    option("text_column", "the text's name or position (from 0), or [a,b] to join several", type=columns, metavar="C")
    for role, meaning in _COLUMNS.items():
        option(f"{role}_column", f"name or position (from 0) of {meaning}", type=column, metavar="C")
    option("label_column", "the label's column, or [a,b,c] for a 0/1 column each", type=columns, metavar="C")
    option("feature_columns", "[a,b]: categories or numbers to read beside the text", type=_listed, metavar="C")
    option("categorical_columns", "those of them whose numbers are codes", type=_listed, metavar="C")
    switch = {"type": boolean, "nargs": "?", "const": True, "metavar": "true|false"}
    option("multilabel", "whether a row may have several labels", **switch)
    option("label_delimiter", "what separates the labels in one cell", metavar="S")
    option("encoding", "the file's encoding, if it is not found by itself", metavar="E")
    option("decimal_mark", "whether 1.234 or 1,234 has decimals, if the rows do not show it", choices=(".", ","))
    option("time_format", "how the dates are written, such as %%d/%%m/%%Y", metavar="F")
    option("max_unpacked_gb", "what a compressed file may unpack to", type=float, metavar="GB")
    option("collection", "a file of further answers to search among", metavar="FILE")
    parser.add_argument("--data.labels", dest="label_list", metavar="FILE", help="the labels' names and descriptions")
    option("phrases", "train on labelled phrases too (SST)", **switch)
    option("val_fraction", "share of the rows carved out if there is no val split", type=float, metavar="F")
    option("test_fraction", "share of the rows carved out if there is no test split", type=float, metavar="F")
    option("split_seed", "seed for carving", type=int, metavar="N")
    option("folds", "pool the splits and cross-validate with this many folds", type=int, metavar="N")
    option("val_folds", "cut train and val into this many folds, and validate on one", type=int, metavar="N")
    option("fold", "which fold is held out, from 0", type=int, metavar="N")
    option("max_train_rows", "the size of a sample of train", type=int, metavar="N")
    option("max_held_out_rows", "the size of samples of val and test", type=int, metavar="N")
    return parser


def main(argv: list[str]) -> None:
    options = vars(_parser().parse_args(argv))
    as_json, datasets = options.pop("json"), {options.pop("D"), options.pop("dataset", None)} - {None}
    if len(datasets) != 1:
        raise UserError("Give one dataset, as in `lt-run inspect reviews.csv` or `lt-run inspect trec`.")

    from lightning_text.data.corpus import Source
    from lightning_text.data.inspection import inspect_corpus, leak_warnings
    from lightning_text.data.sources import load_corpus

    categorical = options.pop("categorical_columns", None)
    corpus = load_corpus(Source(datasets.pop(), **options))
    report = inspect_corpus(corpus, categorical)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _show(report, leak_warnings(corpus))


def _show(report: dict[str, Any], warnings: list[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from lightning_text.data.reading import unknown_warning

    console = Console(highlight=False)

    def plain(value: object, style: str = "") -> Text:
        text = f"{value:,}" if isinstance(value, int) else printable(value)
        return Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding), style)

    def say(line: str, style: str = "") -> None:
        console.print(plain(line, style), soft_wrap=True)

    def table(header: list[str], rows: list[list[Any]]) -> None:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(header):
            grid.add_column(name, justify="right" if index else "left", overflow="fold")
        for row in rows:
            grid.add_row(*map(plain, row))
        console.print("", grid)

    traits = [report["task"], *["multi-label"] * report["multilabel"], *["synthetic"] * report["synthetic"]]
    say(f"{report['name']}: {', '.join(traits)}", "bold")
    for note in report["notes"]:
        say(note)
    say(f"Splits: {report['protocol']}.")
    if report["partial"]:
        say(f"Fewer rows than the official release: {', '.join(report['partial'])}.")

    splits, labels = list(report["rows"]), report["labels"]
    measures = [name for name in ("rows", "groups", "duplicates", *["conflicts"] * bool(labels)) if report[name]]
    table(["split", *measures], [[split, *(report[name].get(split, "") for name in measures)] for split in splits])
    if labels:
        commonest = set(sorted(labels, key=labels.get, reverse=True)[:_MOST_LABELS])
        total, rows = sum(report["rows"].values()), []
        for label in filter(commonest.__contains__, labels):
            words = report["label_words"].get(label, label)
            counts = [report["labels_by_split"][split][label] for split in splits]
            name = label if words.lower() == label.lower() else f"{label} ({words})"
            rows.append([name, *counts, labels[label], f"{labels[label] / total:.1%}"])
        table(["label", *splits, "all", "share"], rows)
        if len(labels) > _MOST_LABELS:
            say(f"... and {len(labels) - _MOST_LABELS:,} rarer labels; --json lists them all.")
    if scores := report["scores"]:
        rows = [[split, *(f"{value:.6g}" for value in found.values())] for split, found in scores.items()]
        table(["scores", *next(iter(scores.values()))], rows)
    lengths = {f"{role} {unit}": points for role, units in report["lengths"].items() for unit, points in units.items()}
    table(["length", *next(iter(lengths.values()), ())], [[name, *points.values()] for name, points in lengths.items()])
    console.print()
    if unknown := unknown_warning(report["unknown_val_tokens"]):
        say(unknown, "yellow")
    elif report["unknown_val_tokens"] is not None:
        say(f"{report['unknown_val_tokens']:.1%} of the validation tokens do not occur in train.")
    for warning in warnings:
        say(f"Leak: {warning}", "yellow")
    if not warnings:
        say("No leaks between splits.")
    say(f"Fingerprint: {report['fingerprint']}")
