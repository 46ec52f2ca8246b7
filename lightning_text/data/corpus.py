"""What a user asks to load (`Source`) and what every loader gives back (`Corpus`). No torch here."""

from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow as pa

from lightning_text.text.schema import LabelType, TaskName
from lightning_text.text.tokenizer import NEWEST_VERSION

Column = str | int | None
SPLITS = ("train", "val", "test")
SUGGESTED = "suggested"  # Until the splits are carved, a column that marks the rows from `lt-run suggest`
TOO_FEW_ROWS = "too few rows to carve any split"  # In a protocol
PLACE = {"row": pa.int64(), "line": pa.int64(), "file": pa.large_string()}


@dataclass(frozen=True)
class Source:
    """A dataset and how to read and split it. The fields are the `--data.*` options of the same names."""

    dataset: str
    task: TaskName | None = None
    text_column: Column | tuple[str | int, ...] = None  # Several are joined.
    pair_column: Column = None
    label_column: Column | tuple[str | int, ...] = None  # Several: one 0/1 column per label.
    group_column: Column = None
    split_column: Column = None
    multilabel: bool | None = None
    label_delimiter: str | None = None
    encoding: str | None = None
    phrases: bool = False
    val_fraction: float = 0.1
    test_fraction: float = 0.1
    split_seed: int = 0
    folds: int | None = None
    fold: int = 0
    # The model's own task, used only where a file's columns do not decide.
    fallback_task: TaskName | None = None
    # A trained run's labels. When set the data is only scored: label ids follow this order, one class is
    # enough, nothing is carved, and data without splits of its own is both "val" and "test".
    labels: tuple[str, ...] | None = None
    max_unpacked_gb: float | None = None  # What a compressed file may unpack to. By default, its own size decides.
    feature_columns: tuple[str | int, ...] | None = None
    weight_column: Column = None
    version: int = NEWEST_VERSION  # Of the rules for reading files: see `migrations.applies`.
    decimal_mark: Literal[".", ","] | None = None
    trained_marks: tuple[tuple[str, str], ...] = ()  # A trained run's `Corpus.decimal_marks`
    val_folds: int | None = None
    max_train_rows: int | None = None
    max_held_out_rows: int | None = None
    time_column: Column = None
    time_format: str | None = None
    collection: str | None = None
    new_labels: bool = False  # With `labels`: others are allowed, and come after them.
    with_train: bool = False  # With `labels`: a train split is kept as well.
    label_list: str | None = None  # `--data.labels`. If it is the dataset too, there are no labelled rows.


@dataclass
class Corpus:
    """Labelled text in Arrow tables, one per split, with these columns.

    - `text`: large_string. The premise or question of a pair.
    - `pair`: large_string, for "nli", "qa", "retrieval" and a "regression" of pairs. The hypothesis or answer.
    - `label`: int32 index into `labels`, or a list of them if `multilabel`. For "qa", 1 is correct and
      `labels` is ["0", "1"]. With two classes the positive one is index 1. Absent for "text".
      For "regression" it is the float64 score, and `labels` is empty.
    - `group`: string. Rows that stay in one split. Always there for "qa" and "retrieval": it names the question.
    - `feature`, `feature 2`, ...: string. The cells of the feature columns, "" where empty.
    - `weight`: float64. What the row counts for in training.
    - `time`: float64. It orders the rows, and is dropped once the splits are carved.

    `places[split]` says where each row of `splits[split]` came from, in the same order. It is empty for built-in
    data, and is no part of the fingerprint. Its columns:

    - `file`: the path as messages give it. A sheet or a JSON list is added in brackets: "book.xlsx [Train]".
    - `row`: the data row in that file, from 0 under the header, as pandas numbers it. Skipped rows count too.
    - `line`: the line on which the row starts, from 1; for a format without lines, the row's number from 1.
    """

    name: str
    task: TaskName
    labels: list[str]
    splits: dict[str, pa.Table]
    multilabel: bool = False
    label_words: list[str] | None = None  # Plain words for each label, where `labels` are codes.
    synthetic: bool = False
    private: bool = False  # From the user's own files: its text leaves the machine only if they opt in.
    partial: list[str] = field(default_factory=list)  # Splits with fewer rows than the official release.
    protocol: str = ""  # How the splits were made; results are comparable only under the same one.
    notes: list[str] = field(default_factory=list)  # Shown to the user: columns chosen, rows skipped.
    columns: dict[str, str] = field(default_factory=dict)  # Role ("text", "pair", ...) to the file's header.
    fingerprint: str = ""  # Of the parsed, split content; independent of the file's name and form.
    places: dict[str, pa.Table] = field(default_factory=dict)
    reader_version: int | None = None  # The `Source.version` of a user's file
    decimal_marks: dict[str, str] = field(default_factory=dict)  # By role: ".", "," or "" where the rows show neither
    label_type: LabelType = "str"  # What the labels were in a table in memory
    collection: pa.Array | None = None  # For "retrieval": every distinct answer. The splits hold only correct pairs.
    name_rows: int = 0  # This many rows at the end of train are the labels' names and descriptions.

    @property
    def pairs(self) -> bool:
        return any("pair" in table.column_names for table in self.splits.values())


def join_places(corpus: Corpus) -> dict[str, pa.Table]:
    """The splits with their places as further columns, so that whatever moves a row moves its place."""
    splits = dict(corpus.splits)
    for name, places in corpus.places.items():
        for column in PLACE:
            splits[name] = splits[name].append_column(column, places[column])
    return splits


def part_places(corpus: Corpus) -> Corpus:
    """Move the place columns out of the splits and into `places`."""
    places = {name: table.select(list(PLACE)) for name, table in corpus.splits.items() if "row" in table.column_names}
    splits = corpus.splits | {name: corpus.splits[name].drop_columns(list(PLACE)) for name in places}
    return replace(corpus, splits=splits, places=places)


def text_columns(table: pa.Table) -> list[str]:
    return [column for column in ("text", "pair") if column in table.column_names]
