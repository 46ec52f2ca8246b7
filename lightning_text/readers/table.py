"""The one shape that every format is read into, what the caller wants of it, and the limits on input."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from lightning_text.errors import UserError
from lightning_text.safe_text import printable
from lightning_text.text.tokenizer import NEWEST_VERSION

MAX_FIELD_CHARS = 20_000_000
MAX_RECORD_CHARS = 50_000_000
MAX_LABEL_CHARS = 1_000
MAX_COLUMNS = 20_000
MAX_DEPTH = 64

SAMPLE_ROWS = 500
SAMPLE_CHARS = 2_000_000

Record = tuple[int, dict[str, Any]]  # Line number (from 1), and column name to cell.


@dataclass(frozen=True)
class Request:
    """What the caller asked for. Finding a header depends on it, so every format sees it."""

    options: Mapping[str, str | int] = field(default_factory=dict)  # Role ("text", "pair", ...) to column.
    flags: tuple[str | int, ...] = ()  # One 0/1 column per label.
    hints: Mapping[str, str] = field(default_factory=dict)  # Role to a header that is preferred if present.
    encoding: str | None = None
    plain: bool = False  # A file with no header may be one text a line.
    pairs: bool = False  # ... or two, with a tab between them.
    answers: bool = False  # The one text is an answer, though the file may have its question too.
    max_unpacked_gb: float | None = None
    training: bool = False  # The rows become a corpus. Rows to predict keep the order of the file.
    version: int = NEWEST_VERSION
    decimal_mark: str | None = None

    @property
    def asked(self) -> list[str | int]:
        return [*self.options.values(), *self.flags]


@dataclass
class Table:
    """Rows that can be read once, of which the first few are also kept in `sample`."""

    where: str
    rows: Iterator[Record]
    names: list[str] = field(default_factory=list)  # By default, the keys of the sample.
    headed: bool = True  # If not, the columns are named "0", "1", ...
    top: int = 1  # The line of the header, or of the first row.
    fixed: bool = False  # The format itself says what the columns are, so column options do not apply.
    arrays: bool = False  # The rows are JSON arrays, which as a rule have no header.
    semicolons: bool = False  # They separate the cells, as is usual where a comma marks decimals.
    unit: str = "line"
    split: str | None = None
    notes: list[str] = field(default_factory=list)  # Complete once `rows` is exhausted.
    jumps: dict[int, int] = field(default_factory=dict)  # Position in `rows` to row number, after rows left out.
    added: list[str] = field(default_factory=list)  # Columns made from nested fields
    payload: list[str] = field(default_factory=list)  # Where the text is nested, it and the fields beside it
    sample: list[Record] = field(init=False)

    def __post_init__(self) -> None:
        self.sample, self.rows = peek(self.rows)
        self.names = self.names or list(dict.fromkeys(name for _, row in self.sample for name in row))
        check_width(self.where, len(self.names))

    def numbered(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """`rows`, each led by the number that pandas would give it."""
        number = -1
        for index, (line, row) in enumerate(self.rows):
            number = self.jumps.get(index, number + 1)
            yield number, line, row

    def at(self, line: int) -> str:
        return f"{self.where}, {self.unit} {line}"

    def place(self, line: int, row: dict[str, Any]) -> str:
        """Like `at`, but a row that is a file of its own is named by its path."""
        return printable(row["file"]) if self.unit == "file" else self.at(line)

    def values(self, name: str) -> set[str]:
        """The distinct non-blank cells of a column in the sample."""
        return {cell_text(row.get(name)) for _, row in self.sample} - {""}


def peek(rows: Iterable[Any]) -> tuple[list[Any], Iterator[Any]]:
    """The first rows (fewer if they are long), and an iterator over all of them."""
    rest, head, size = iter(rows), [], 0
    for row in islice(rest, SAMPLE_ROWS):
        head.append(row)
        size += len(str(row))
        if size > SAMPLE_CHARS and len(head) >= 5:
            break
    return head, chain(head, rest)


def cell_text(cell: Any) -> str:
    """A cell as the text a person would see, whichever format typed it."""
    if isinstance(cell, str):
        return (cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell).strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell_text(cell.decode(errors="replace"))
    return str(cell)


def row_text(table: Table, line: int, row: dict[str, Any], name: str) -> str:
    """The text in one cell. A list of words or sentences is joined."""
    cell = row.get(name)
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        cell = " ".join(cell)
    if isinstance(cell, list | dict):
        raise UserError(
            f"{table.at(line)}: {quote(name)} holds nested data, not text. Flatten it, or choose another column."
        )
    text = cell_text(cell)
    if len(text) > MAX_FIELD_CHARS:
        raise too_long(table.at(line), "field", MAX_FIELD_CHARS)
    return unicodedata.normalize("NFC", text)


def check_width(where: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{where}: {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Put one example on each row, and remove the columns that are not needed."
        )


def too_long(place: str, what: str, limit: int) -> UserError:
    return UserError(f"{place}: a {what} is longer than the limit of {limit:,} characters. Split or shorten it.")


def quote(value: object, width: int = 50) -> str:
    """A user's value, short and safe enough for a message."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(quote(item) for item in items[:most]) + more or "(none)"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
