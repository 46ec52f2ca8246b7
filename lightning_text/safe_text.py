"""Keep users' text from steering the terminal or spreadsheet that shows it."""

import re
from typing import Any

# Control codes, line separators, marks that reorder what follows, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\r]|[\s\x00]*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def printable(text: object) -> str:
    """One line with its control characters spelled out. Rich still needs it wrapped in a `Text`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def printable_json(line: str) -> str:
    """The same JSON value, with the control characters that `ensure_ascii=False` lets through escaped."""
    return line if line.isascii() else _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def spreadsheet_cell(value: Any) -> Any:
    """Put an apostrophe before a string that a spreadsheet would run as a formula. Numbers such as -1 are kept."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
