"""The row that parsers yield, and the steps that an entry can apply to its rows."""

import html
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

_PTB = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_PTB |= {"\\/": "/", "\\*": "*", "``": '"', "''": '"'}
_PTB_ESCAPE = re.compile("|".join(map(re.escape, _PTB)), re.IGNORECASE)


class Row(NamedTuple):
    text: str
    label: Any  # A name or code from the entry, or a list of them.
    pair: str | None = None
    group: str | None = None


def _rewrite(rows: Iterable[Row], fix: Callable[[str], str]) -> Iterator[Row]:
    return (Row(fix(row.text), row.label, row.pair and fix(row.pair), row.group) for row in rows)


def ptb_escapes(rows: Iterable[Row]) -> Iterator[Row]:
    """Undo the Penn Treebank's spellings of brackets, slashes and quotes."""
    return _rewrite(rows, lambda text: _PTB_ESCAPE.sub(lambda match: _PTB[match[0].lower()], text))


def html_breaks(rows: Iterable[Row]) -> Iterator[Row]:
    return _rewrite(rows, lambda text: text.replace("<br />", "\n"))


def escaped_breaks(rows: Iterable[Row]) -> Iterator[Row]:
    """Zhang et al.'s files write a line break as backslash-n, and some quotes with a backslash."""
    return _rewrite(rows, lambda text: text.replace("\\n", "\n").replace('\\"', '"'))


def news_markup(rows: Iterable[Row]) -> Iterator[Row]:
    """AG News has a space for the & of its entities, escaped HTML tags, and backslashes for line wraps."""

    def fix(text: str) -> str:
        text = html.unescape(re.sub(r"[ &]?(#\d+|(?<![a-z])(?:quot|amp|lt|gt|nbsp));", r"&\1;", text))
        text = re.sub(r"</?(?:a|b|br|em|font|i|img|nobr|p|strong)\b[^<>]*>", " ", text, flags=re.IGNORECASE)
        return re.sub(r"[ \\]+", " ", text.replace("\\$", "$")).strip()

    return _rewrite(rows, fix)


def distinct(rows: Iterable[Row]) -> Iterator[Row]:
    """Keep the first row of each text, so that no copy lands in another split."""
    first: dict[str, Row] = {}
    for row in rows:
        first.setdefault(row.text, row)
    return iter(first.values())


def shuffled(rows: Iterable[Row]) -> Iterator[Row]:
    """For files sorted by label: order the rows (within a question, for QA) by a hash of their text."""
    questions: dict[str | None, int] = {}

    def key(row: Row) -> tuple[int, int]:
        return questions.setdefault(row.group, len(questions)), zlib.crc32((row.pair or row.text).encode())

    return iter(sorted(rows, key=key))


def questions_with(rows: Iterable[Row], needed: set[str]) -> Iterator[Row]:
    rows = list(rows)
    labels: dict[str | None, set[str]] = {}
    for row in rows:
        labels.setdefault(row.group, set()).add(str(row.label))
    return (row for row in rows if needed <= labels[row.group])


def answered(rows: Iterable[Row]) -> Iterator[Row]:
    """Keep the questions that have a correct candidate."""
    return questions_with(rows, {"1"})
