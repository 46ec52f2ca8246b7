"""CSV and TSV: which separator a file uses, and whether its quotes are syntax or text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from lightning_text.errors import UserError
from lightning_text.readers.grid import Cells, Start, filled, find_start, grid_table
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import MAX_FIELD_CHARS, Request, Table, peek, too_long

_SEPARATORS = "\t,;|"
_NONE = "\x1f"  # Stands in for the separator of a file with one column.
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's own first line.
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


class Layout(NamedTuple):
    separator: str
    start: Start
    first: list[str]  # The header, or the first row.
    regular: float  # The share of sampled rows that are as wide as `first`.


def sniff(origin: Origin, request: Request) -> Layout:
    lines, _ = peek(origin.lines(preview=True))
    if declared := _DECLARATION.fullmatch(lines[0] if lines else ""):
        return _layout(lines[1:], declared[1], request)
    usual = "," if origin.suffix == ".csv" else "\t"

    def merit(layout: Layout) -> tuple[int, bool, float, bool, bool]:
        wide = len(layout.first) > 1
        regular = round(layout.regular, 1) if wide else 0
        return layout.start.score, wide, regular, layout.separator == "\t", layout.separator == usual

    best = max((_layout(lines, separator, request) for separator in _SEPARATORS), key=merit)
    return best if len(best.first) > 1 else best._replace(separator=_NONE)


def _layout(lines: list[str], separator: str, request: Request) -> Layout:
    """The better of reading the sample with quotes as syntax and, for tabs, as text."""
    layouts = []
    for quoted in (True, False) if separator == "\t" else (True,):
        rows = []
        with suppress(csv.Error):  # Reported with its line when the file is read.
            for cells in _reader(lines, separator, quoted, strict=False):
                if filled(cells):
                    rows.append(cells)
        start = find_start(rows, request)
        body = rows[start.row :] or [[]]
        layouts.append(Layout(separator, start, body[0], sum(len(row) == len(body[0]) for row in body) / len(body)))
    return max(layouts, key=lambda layout: (layout.start.score, layout.regular))


def delimited_table(origin: Origin, layout: Layout, request: Request) -> Table:
    quoted = layout.separator != "\t" or _quotes_are_syntax(origin, layout)
    table = grid_table(origin.where, _rows(origin, layout.separator, quoted), request, origin.notes)
    table.semicolons = layout.separator == ";"
    return table


def _quotes_are_syntax(origin: Origin, layout: Layout) -> bool:
    """Spreadsheets quote TSV fields as in CSV; most other programs write quotes as they come.

    Taking a stray quote for syntax joins rows without any error, so the whole file is weighed first.
    """
    seen: Counter[str] = Counter()
    lines = (line.rstrip("\n") for line in origin.lines(preview=True) if line.strip())
    for number, line in enumerate(islice(lines, layout.start.row, None)):
        seen["lines"] += 1
        if '"' not in line:
            continue
        cells = line.split("\t")
        marked = [cell for cell in cells if '"' in cell]
        if len(cells) != len(layout.first):
            seen["spanning"] += 1
        elif not all(_QUOTED.fullmatch(cell) for cell in marked):
            seen["stray"] += 1
        elif (number == 0 and layout.start.headed) or any('"' in cell[1:-1] or "," in cell for cell in marked):
            seen["needed"] += 1
        else:
            seen["wrapped"] += 1
    if seen["stray"]:
        quoted = seen["stray"] <= 3 * seen["spanning"] or seen["needed"] > 3 * seen["stray"] + 3
    else:
        quoted = seen["spanning"] + seen["needed"] > 0 or seen["wrapped"] >= seen["lines"] - layout.start.headed
    if not quoted and seen["stray"] + seen["wrapped"]:
        origin.notes.append(f"{origin.where}: its double quotes are not CSV quoting, so they are kept as text.")
    return quoted


def _reader(lines: Iterable[str], separator: str, quoted: bool, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARS))
    quote = '"' if quoted else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, strict=strict, skipinitialspace=separator in ",;|")


def _rows(origin: Origin, separator: str, quoted: bool) -> Iterator[Cells]:
    read, line = 0, ""

    def lines() -> Iterator[str]:
        nonlocal read, line
        for line in origin.lines():
            read += 1
            yield "\n" if line.isspace() or line == "\x1a" else line  # Ctrl-Z ends some DOS files.

    start = 1
    try:
        for cells in _reader(lines(), separator, quoted, strict=True):
            if start > 1 or not _DECLARATION.fullmatch(separator.join(cells)):
                if not cells and separator in line:  # A line of tabs is a row of empty cells.
                    cells = ["", ""]
                yield start, cells
            start = read + 1
    except csv.Error as error:
        place = f"{origin.where}, line {start}"
        if "field limit" in str(error):
            raise too_long(place, "field (or an unclosed quote)", MAX_FIELD_CHARS) from error
        raise UserError(
            f"{place}: a field opens with a double quote that is not closed at the field's end. "
            'Put quotes round the whole field, and double any inside it ("a ""good"" film").'
        ) from error
