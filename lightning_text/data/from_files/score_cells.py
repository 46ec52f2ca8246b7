"""Label cells as numbers to predict: whether they are, and what they are."""

import re
from collections.abc import Mapping
from itertools import pairwise

import pyarrow as pa

from lightning_text.errors import UserError
from lightning_text.readers.label_rules import Cell, are_combinations
from lightning_text.readers.names import AMOUNT_WORDS, CLASS_WORDS, LABEL, last_word
from lightning_text.readers.table import quote
from lightning_text.text.numbers import is_code, is_missing, is_number, read_number, why_not_a_number

LARGEST = 1e15  # Its square must fit in single precision.
_FEW_CLASSES, _MANY_CLASSES = 20, 100
Places = Mapping[Cell | None, str]  # Every distinct cell, and where it first came


def numbers_in(places: Places, mark: str, may_be_lists: bool) -> list[str]:
    """The cells that are numbers, if the labels are. With `may_be_lists`, 1,2 can also be two labels."""
    if any(isinstance(cell, tuple) for cell in places):
        return []
    filled = [cell for cell in places if isinstance(cell, str) and not is_missing(cell)]
    numbers = [cell for cell in filled if is_number(cell)]
    # A few words among many numbers are slips, which `scores` reports.
    if len(numbers) < len(filled) and len(numbers) <= max(10, 2 * (len(filled) - len(numbers))):
        return []
    return [] if mark != "." and may_be_lists and _are_lists(filled) else numbers


def first_fraction(numbers: list[str], mark: str) -> str | None:
    written = (cell for cell in numbers if re.search(r"[.,][0-9]|[eE]-", cell))
    return next((cell for cell in written if (read_number(cell, mark) or 0) % 1), None)


def are_codes(numbers: list[str], header: str) -> bool:
    """Whether leading zeros, or a header such as "category", say that numbers are the names of classes."""
    word = last_word(header)
    return word not in AMOUNT_WORDS and (word in CLASS_WORDS or any(map(is_code, numbers)))


def are_amounts(rows: Mapping[str, int], mark: str, header: str) -> bool:
    """Whether whole numbers measure something. `rows` says how many rows have each."""
    if len(rows) <= _FEW_CLASSES:
        return False
    with_unit = any(not re.fullmatch(r"[-+]?[0-9]+(\.0+)?", cell) for cell in rows)  # Or with thousands marked
    if with_unit or last_word(header) in AMOUNT_WORDS:
        return True
    values = sorted({int(read_number(cell, mark) or 0) for cell in rows})
    if -1 <= values[0] <= 1 and 2 * len(values) > values[-1]:  # Class ids count up from the start.
        return False
    if 5 * sum(number == 1 for number in rows.values()) > sum(rows.values()):  # Too many are never repeated.
        return True
    # Amounts fill their range, where codes leave gaps.
    gaps = [second - first for first, second in pairwise(values)]
    filled = 2 * gaps.count(min(gaps, default=0)) > len(gaps)
    return filled and len(values) > _MANY_CLASSES and last_word(header) not in LABEL[0]


def _are_lists(cells: list[str]) -> bool:
    """No list repeats a label, as 2,2 would, or pads one, as 3,05 would."""
    if any(re.fullmatch(r"([0-9]+),(\1|0[0-9]+)", cell) for cell in cells):
        return False
    return any(cell.count(",") > 1 for cell in cells) or are_combinations(cells, ",")


def scores(places: Places, mark: str) -> pa.Array:
    """Each cell's number; null where it has none."""
    found = []
    for cell, place in places.items():
        text = ", ".join(cell) if isinstance(cell, tuple) else cell or ""
        found.append(number := read_number(text, mark))
        if (number is None and not is_missing(text)) or abs(number or 0) > LARGEST:
            fault = f"which is beyond {LARGEST:g}" if number else why_not_a_number(text)
            raise UserError(
                f"{place}: the score is {quote(text)}, {fault}. Write it as in 1234.5, or leave it empty. "
                "If the labels are classes, train with --data.task classification, or nli for pairs."
            )
    return pa.array(found, pa.float64())


def without_totals(table: pa.Table, notes: list[str]) -> pa.Table:
    """A spreadsheet's last row may be the sum of the others. As a score it would outweigh them all."""
    found = table["label"].to_numpy()
    others, last = found[:-1], found[-1]
    if len(others) < 10 or abs(last) <= 2 * abs(others).max() or abs(last - others.sum()) > 1e-3 * abs(last):
        return table
    notes.append(f"Skipped {table['file'][-1]}, line {table['line'][-1]}: its score is the total of those above it.")
    return table[:-1]
