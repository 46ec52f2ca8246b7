"""Rows of cells, from delimited text or a sheet: find the header under any titles, then check each row's shape."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lightning_text.errors import UserError
from lightning_text.readers.names import key, kind, position
from lightning_text.readers.table import (
    MAX_COLUMNS,
    Record,
    Request,
    Table,
    cell_text,
    check_width,
    count,
    peek,
    quote,
)

TITLE_ROWS = 30
Cells = tuple[int, list[Any]]  # Line number, cells.
_Numbered = tuple[int, int, list[Any]]  # The same after a row number, which counts rows of empty cells too.


class Start(NamedTuple):
    """Where a table starts among the first non-blank rows."""

    row: int
    headed: bool
    score: int  # How many of the header's names are known ones.


def filled(cells: list[Any]) -> int:
    return sum(cell_text(cell) != "" for cell in cells[:MAX_COLUMNS])


def find_start(rows: list[list[Any]], request: Request) -> Start:
    named = {key(column) for column in request.asked if position(column) is None}
    hinted = {key(name) for name in request.hints.values() if position(name) is None}
    by_position = bool(request.asked) and not named
    reach = max((position(column) or 0 for column in request.asked), default=0)
    best, widest = Start(0, False, 0), 0
    for index, row in enumerate(rows[:TITLE_ROWS]):
        cells = [cell for cell in row[:MAX_COLUMNS] if isinstance(cell, str)]
        keys = {key(cell) for cell in cells}
        score = 2 * len(keys & named) + len({kind(cell) or key(cell) for cell in cells if _known(cell, hinted)})
        under_titles, widest = filled(row) > widest, max(widest, filled(row))
        if score > best.score and (score > 1 or len(row) > reach) and ((score > 1 and not by_position) or under_titles):
            # In a file with no header, a label such as "question" comes again further down.
            repeats = any(other != row and _shares_a_name(row, other) for other in rows[index + 1 : index + 200])
            if score > 1 or not repeats:
                best = Start(index, True, score)
    if best.headed or not rows:
        return best
    if len(rows[0]) > 1 and all(cell_text(cell) == str(number) for number, cell in enumerate(rows[0])):
        return Start(0, True, 0)  # pandas numbers the columns that have no names.
    width = Counter(map(len, rows)).most_common(1)[0][0] if named else reach + 1
    first = next((index for index, row in enumerate(rows[:TITLE_ROWS]) if len(row) >= width), 0)
    return Start(first, bool(named) or _heads_numbers(rows[first:], request), 0)


def _known(cell: str, hinted: set[str]) -> bool:
    return key(cell) in hinted or (kind(cell) is not None and not cell.rstrip().endswith(("?", "!", ".")))


def _shares_a_name(row: list[Any], other: list[Any]) -> bool:
    return len(row) > 1 and any(cell == below and kind(cell) for cell, below in zip(row, other))


def _heads_numbers(rows: list[list[Any]], request: Request) -> bool:
    """A word above a label column that is otherwise all numbers is a header."""
    column = position(request.options.get("label", ""))
    if column is None or len(rows) < 4 or not all(0 <= column < len(row) for row in rows):
        return False
    top, *below = (cell_text(row[column]) for row in rows)
    return top[:1].isalpha() and any(below) and all(re.fullmatch(r"[-+\d.,]*", cell) for cell in below)


def grid_table(where: str, rows: Iterable[Cells], request: Request, notes: list[str], unit: str = "line") -> Table:
    head, rest = peek(_without_blanks(where, rows, notes, unit))
    if not head:
        return Table(where, iter(()), notes=notes)
    start = find_start([cells for *_, cells in head], request)
    origin, line, first = head[start.row]
    check_width(f"{where}, {unit} {line}", len(first))
    if start.row:
        top = "header" if start.headed else "first full row"
        notes.append(f"{where}: skipped {count(start.row, 'title row')} above the {top} on {unit} {line}.")
    for _ in range(start.row + start.headed):
        next(rest)
    header = first if start.headed else None
    names = _unique(first) if start.headed else [str(number) for number in range(len(first))]
    if header and not any(filled(cells[_width(header) :]) for *_, cells in head[start.row :]):
        names = names[: _width(header)]
    jumps: dict[int, int] = {}
    records = _records(f"{where}, {unit}", rest, names, header, notes)
    rows_below = _note_jumps(records, origin + start.headed, jumps)
    return Table(where, rows_below, names, headed=start.headed, top=line, unit=unit, notes=notes, jumps=jumps)


def _note_jumps(records: Iterator[tuple[int, Record]], first: int, jumps: dict[int, int]) -> Iterator[Record]:
    expected = first
    for index, (number, record) in enumerate(records):
        if number != expected:
            jumps[index] = number - first
        expected = number + 1
        yield record


def _without_blanks(where: str, rows: Iterable[Cells], notes: list[str], unit: str) -> Iterator[_Numbered]:
    blanks = number = 0
    for line, cells in rows:
        # A lone "" is how CSV writes an empty text in a file of one column.
        if cells == [""] or any(cell.strip() if isinstance(cell, str) else cell is not None for cell in cells):
            yield number, line, cells
        else:
            blanks += 1
        number += bool(cells) or unit != "line"  # To pandas an empty line of a text file is no row.
    if blanks:
        notes.append(f"{where}: skipped {count(blanks, 'blank row')}.")


def _width(header: list[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(header) if cell_text(cell)), default=0)


def _unique(header: list[Any]) -> list[str]:
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for index, cell in enumerate(header):
        name = base = cell_text(cell) or f"column {index}"
        while name in names:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        names[name] = None
    return list(names)


def _records(
    place: str, rows: Iterator[_Numbered], names: list[str], header: list[Any] | None, notes: list[str]
) -> Iterator[tuple[int, Record]]:
    full = len(header or names)
    needed = _width(header) if header else full
    repeats = []
    for number, line, cells in rows:
        if cells == header and needed > 1:
            repeats.append(line)
        elif needed <= len(cells) <= full or (len(cells) > full and not any(map(cell_text, cells[needed:]))):
            yield number, (line, dict(zip(names, cells)))
        elif cells == ["```"]:  # Left by copying from Markdown. The opening fence passes as a title.
            notes.append(f"{place} {line}: skipped a code fence.")
        elif cells != [""]:
            fix = "Put double quotes round any text that holds the separator or a line break"
            raise UserError(
                f"{place} {line}: {count(len(cells), 'field')} where the {'header' if header else 'first row'} has "
                f"{needed}, starting {quote(cells[0])}. {fix}, or correct or remove the row."
            )
    if repeats:
        notes.append(f"{place} {repeats[0]}: skipped a repeat of the header ({len(repeats):,} in all).")
