"""A column of dates or times as numbers that put its rows in order."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from lightning_text.errors import UserError
from lightning_text.readers.table import quote

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d\d|\d{4})(?!\d)")
_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")  # As decimals, these would be ordered by month.
_EXAMPLE = 'Give the format with --data.time_format, such as "%d/%m/%Y" or "%m/%d/%Y %H:%M".'


def with_times(splits: dict[str, pa.Table], column: str, pattern: str | None) -> dict[str, pa.Table]:
    """Replace the cells of `time`. They are read together, since only the whole column shows where the day is."""
    rows = pa.concat_tables(table.select(["time", "file", "line"]) for table in splits.values())
    distinct = pc.unique(rows["time"])
    cells = distinct.to_pylist()

    def fault(cell: str, problem: str) -> UserError:
        (row,) = rows.slice(pc.index(rows["time"], cell).as_py(), 1).to_pylist()
        return UserError(f"{row['file']}, line {row['line']}: the time in {quote(column)} is {problem}")

    if "" in cells:
        raise fault("", "empty. Give every row a date, or remove the rows that have none.")
    if pattern is None and all(map(_MONTH_AND_YEAR.fullmatch, cells)):
        pattern = "%m.%Y"
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if pattern is None and len(numbers) == len(cells):  # Years, timestamps or a spreadsheet's day numbers
        times = list(map(float, cells))
    else:
        day_first, doubtful = _day_first(cells)
        if pattern is None and doubtful:
            raise fault(doubtful, f"{quote(doubtful)}, and the column does not show which part is the day. {_EXAMPLE}")
        times = []
        for cell in cells:
            try:
                moment = _parsed(cell, day_first) if pattern is None else datetime.strptime(cell, pattern)
                times.append(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
            except (ValueError, OverflowError, re.error):
                wanted = f"does not match {quote(pattern)}" if pattern else "is not a date"
                raise fault(cell, f"{quote(cell)}, which {wanted}. {_EXAMPLE}") from None
    values = pa.array(times, pa.float64())
    return {
        name: table.set_column(
            table.column_names.index("time"), "time", values.take(pc.index_in(table["time"], distinct))
        )
        for name, table in splits.items()
    }


def _day_first(cells: Sequence[str]) -> tuple[bool, str | None]:
    """Whether dates such as 01/02/2024 start with the day; and a cell that is in doubt, if the column does not say."""
    dates = [found for cell in cells if (found := _DAY_AND_MONTH.search(cell))]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    doubtful = (date.string for date in dates if int(date[1]) != int(date[3]) and day_first == month_first)
    return day_first, next(doubtful, None)


def _parsed(cell: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        day_first = day_first and bool(_DAY_AND_MONTH.search(cell))  # It would also swap the parts of 2024/01/02.
        # A zone's name is ignored: dateutil would know only that of this machine.
        moment = parser.parse(cell, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=lambda _, offset: offset)
    if moment.year == 1 or _NUMBER.fullmatch(cell):
        raise ValueError("A date needs its year.")
    return moment
