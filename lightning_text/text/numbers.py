"""Numbers as tables spell them."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?")
_MISSING = {"", "-", "--", "—", "–", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "\\n"}
_DRESS = re.compile(r"^[$€£¥₹]\s?|(?<=^-)[$€£¥₹]|\s?[$€£¥₹%]$")
_ONES = bytes.maketrans(b"23456789", b"1" * 8)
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


def learnt_mark(cells: Iterable[str]) -> str:
    """The decimal mark of a whole column, or "" if its numbers do not show one."""
    # Only a number's shape matters, and a column has few shapes.
    shapes = {cell.encode().translate(_ONES) for cell in cells}
    numbers = list(filter(is_number, map(bytes.decode, shapes)))
    if mark := decimal_mark(numbers):
        return mark
    marked = [cell for cell in numbers if "." in cell or "," in cell]
    separators = {"." if "." in cell else "," for cell in marked}
    if len(separators) != 1 or not all(map(is_ambiguous, marked)):
        return ""
    # Decimals are either padded or trimmed, so 12.500 beside 800 has thousands. 100,200 alone may be a list.
    whole = [abs(read_number(cell) or 0) for cell in numbers if "." not in cell and "," not in cell]
    padded = any(re.search(r"(?<![0-9])[0-9]{1,2}[.,][0-9]{2}0", cell) for cell in marked)
    dollars = separators == {","} and all(re.match("-?[$£¥₹]", cell) for cell in marked)
    return (set(_STYLES) - separators).pop() if dollars or (padded and 0 < max(whole, default=0) < 1000) else ""


def is_ambiguous(cell: str) -> bool:
    """Whether a cell is a different number under each decimal mark, as 45.000 is."""
    return len(set(_readings(cell).values())) > 1


def is_code(cell: str) -> bool:
    """A leading zero marks a code, such as a postcode."""
    return cell[:1] == "0" and cell[1:2].isdigit()


def why_not_a_number(cell: str) -> str:
    if not is_number(cell):
        return "which is not a number"
    return f"whose {'comma' if ',' in cell else 'dot'} may mark decimals or thousands (--data.decimal_mark says which)"


def _readings(cell: str) -> dict[str, float]:
    bare, scale = _DRESS.sub("", cell.replace("\u2212", "-")), 100 if cell.endswith("%") else 1
    found = {
        mark: float(re.sub(rf"[^-+0-9{mark}]", "", bare).replace(",", ".")) / scale
        for mark, style in _STYLES.items()
        if style.fullmatch(bare)
    }
    return found or ({".": float(bare) / scale} if _PLAIN.fullmatch(bare) else {})
