"""Rows into Arrow columns, a chunk at a time, so that a large file is never in memory whole."""

from collections import Counter, defaultdict
from typing import Any

import pyarrow as pa

from lightning_text.data.corpus import PLACE, SPLITS, SUGGESTED
from lightning_text.data.from_files.label_cells import LabelCells
from lightning_text.data.spilling import Batches
from lightning_text.errors import UserError
from lightning_text.readers.cells import Cells
from lightning_text.readers.columns import Roles
from lightning_text.readers.label_rules import label_name
from lightning_text.readers.names import SPLIT_NUMBERS, split_named
from lightning_text.readers.suggestions import GUESS, as_suggested
from lightning_text.readers.table import cell_text, count, quote, row_text
from lightning_text.store.migrations import applies

CHUNK_ROWS = 50_000
CHUNK_CHARS = 8_000_000
_TYPES = {"text": pa.large_string(), "pair": pa.large_string(), "label": pa.int32(), "weight": pa.float64()} | PLACE
_TYPES[SUGGESTED] = pa.bool_()


class NotSplits(Exception):
    """A column that began with 0, 1 and 2 turned out not to mean train, val and test. Its argument is a note."""


class Chunks:
    """One split's rows. Until all labels are known, `label` holds the code of the row's label cell."""

    def __init__(self) -> None:
        self.done = Batches()
        self.rows: list[dict[str, Any]] = []
        self.chars = 0

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        self.chars += len(row["text"]) + len(row.get("pair", ""))
        if len(self.rows) >= CHUNK_ROWS or self.chars >= CHUNK_CHARS:
            self._flush()

    def _flush(self) -> None:
        if self.rows:
            schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in self.rows[0]})
            self.done.append(pa.RecordBatch.from_pylist(self.rows, schema))
        self.rows, self.chars = [], 0

    def table(self) -> pa.Table:
        self._flush()
        return self.done.table()


def collect(roles: Roles, cells: LabelCells | None, splits: defaultdict[str, Chunks]) -> list[str]:
    """Add one table's rows to `splits`, and return notes on the rows that were skipped."""
    table, columns, read = roles.table, roles.columns, Cells(roles)
    skipped: Counter[str] = Counter()
    first: dict[str, str] = {}
    numbered: Counter[str] = Counter()
    has_guesses = GUESS in table.names and "label" in columns and applies("suggested rows", roles.request.version)
    for number, line, row in table.numbered():
        if suggested := has_guesses and bool(cell_text(row.get(GUESS))):
            row = as_suggested(row, columns["label"])
        kept: dict[str, Any] = {"text": read.text(line, row)}
        if "pair" in columns:
            kept["pair"] = row_text(table, line, row, columns["pair"])
        if not all(kept.values()):
            reason = "second text" if kept["text"] else "text"
            skipped[reason] += 1
            first.setdefault(reason, table.place(line, row))
            continue
        split = _split(roles, line, row, numbered) if "split" in columns else table.split or "train"
        if split is None:
            skipped["split and no label"] += 1
            first.setdefault("split and no label", table.place(line, row))
            continue
        if cells:
            kept["label"], kept[SUGGESTED] = cells.code(roles, line, row, split), suggested
        if "group" in columns:
            # A row with no id is grouped by its text, which for QA is the question.
            kept["group"] = label_name(row.get(columns["group"])) or kept["text"]
        if "time" in columns:
            kept["time"] = row_text(table, line, row, columns["time"])
        kept |= read.features(line, row)
        if "weight" in roles.request.options:
            kept["weight"] = read.weight(line, row, trained=split == "train")
        if table.unit == "file":
            kept["row"], kept["line"], kept["file"] = 0, 1, table.place(line, row)
        else:
            kept["row"], kept["line"], kept["file"] = number, line, table.where
        splits[split].add(kept)
    if numbered and "split" not in roles.request.options and numbered["0"] <= 1.5 * max(numbered["1"], numbered["2"]):
        raise NotSplits(
            f"{table.where}: {quote(columns['split'])} is not used, because it may number folds. If 0, 1 and 2 mean "
            "train, val and test, name it with --data.split_column."
        )
    notes = [f"{table.where}: in {quote(columns['split'])}, 0 is train, 1 is val and 2 is test."] if numbered else []
    return notes + [
        f"Skipped {count(number, 'row')} with no {reason}, first at {first[reason]}."
        for reason, number in skipped.items()
    ]


def _split(roles: Roles, line: int, row: dict[str, Any], numbered: Counter[str]) -> str | None:
    """None for a row that is no example, such as one of totals."""
    cell = row_text(roles.table, line, row, roles.columns["split"])
    if split := cell if cell in SPLITS else split_named(cell):
        return split
    if (number := label_name(cell)) in SPLIT_NUMBERS and applies("numbered splits", roles.request.version):
        numbered[number] += 1
        return SPLIT_NUMBERS[number]
    if "label" in roles.columns and not cell_text(row.get(roles.columns["label"])):
        return None
    named = any(map(split_named, roles.table.values(roles.columns["split"])))
    if number.isdigit() and not named and "split" not in roles.request.options:
        raise NotSplits(f"{roles.table.at(line)}: {quote(roles.columns['split'])} is not used, as it goes beyond 2.")
    raise UserError(
        f"{roles.table.at(line)}: the split is {quote(cell)}. "
        f"Every row of {quote(roles.columns['split'])} must be train, val (or dev, validation) or test; or 0, 1 or 2."
    )
