"""Numbers as tables spell them."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?")
_MISSING = {"", "-", "--", "—", "–", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "\\n"}
_DRESS = re.compile(r"^[$€£¥₹]\s?|(?<=^-)[$€£¥₹]|\s?[$€£¥₹%]$")
# The decimal mark, and a number that uses it, with its thousands marked or not.
_STYLES = {
    ".": re.compile(r"[-+]?([0-9]{1,30}|[1-9][0-9]{0,2}([,' \u00a0\u202f][0-9]{3}){1,9})(\.[0-9]{1,30})?"),
    ",": re.compile(r"[-+]?([0-9]{1,30}|[1-9][0-9]{0,2}([.' \u00a0\u202f][0-9]{3}){1,9})(,[0-9]{1,30})?"),
}


def is_missing(cell: str) -> bool:
    """Whether a cell in a column of numbers says that there is none."""
    return cell.casefold() in _MISSING


def read_number(cell: str, mark: str | None = None) -> float | None:
    """The number in a cell, or None. `mark` is the column's decimal mark: 1,234 cannot be read without it."""
    if mark != "," and _PLAIN.fullmatch(cell):
        return float(cell)
    readings = _readings(cell)
    if mark in readings:
        return readings[mark]
    return next(iter(readings.values())) if len(set(readings.values())) == 1 else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_readings(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one decimal mark that fits all of a column's numbers, if only one does."""
    marks = set(_STYLES)
    for cell in cells:
        marks &= _readings(cell).keys() or marks
    return marks.pop() if len(marks) == 1 else None


def why_not_a_number(cell: str) -> str:
    return "whose comma may mark decimals or thousands" if is_number(cell) else "which is not a number"


def _readings(cell: str) -> dict[str, float]:
    bare, scale = _DRESS.sub("", cell.replace("\u2212", "-")), 100 if cell.endswith("%") else 1
    found = {
        mark: float(re.sub(rf"[^-+0-9{mark}]", "", bare).replace(",", ".")) / scale
        for mark, style in _STYLES.items()
        if style.fullmatch(bare)
    }
    return found or ({".": float(bare) / scale} if _PLAIN.fullmatch(bare) else {})
