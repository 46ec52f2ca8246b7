"""How scores, counts, times and sizes are written, and a table of such cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Any]]

    def without(self, names: Sequence[str]) -> "Table":
        kept = [index for index, name in enumerate(self.header) if name not in names]
        header, *rows = ([row[index] for index in kept] for row in (self.header, *self.rows))
        return Table(header, rows)

    def without_empty_columns(self) -> "Table":
        return self.without([name for name, *cells in zip(self.header, *self.rows) if not any(cells)])


def score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def count(value: float | None) -> str:
    if value is None:
        return ""
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= 0.9995 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value:.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 59.5:
        return f"{seconds:.2g} s" if seconds >= 0.01 else "<0.01 s"
    return f"{max(seconds / 60, 1):.2g} min" if seconds < 3570 else f"{round(seconds / 3600, 1):g} h"


def milliseconds(value: float | None) -> str:
    return "" if value is None else f"{float(f'{value:.2g}'):,g} ms"


def megabytes(value: float | None) -> str:
    return "" if value is None else f"{float(f'{value:.2g}'):,g} MB"
