"""Label cells to label names: one spelling, one order, and how a cell holds several."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

from lightning_text.readers.names import key, natural
from lightning_text.readers.table import cell_text, listing
from lightning_text.store.migrations import applies

Cell = str | tuple[str, ...]  # A tuple was a list in the file.
DELIMITERS = "|;,"
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})")
_TRUE = {"1", "true", "yes", "y", "x", "correct", "relevant"}
_FALSE = {"0", "false", "no", "n", "incorrect", "irrelevant", "wrong"}
_POSITIVE = _TRUE | {
    *("t", "pos", "positive", "good", "spam", "toxic", "duplicate", "paraphrase", "same", "similar", "match"),
    *("entailment", "entails", "equivalent", "fraud", "urgent", "offensive", "hate", "是", "正面", "好评", "积极"),
}
_NEGATIVE = _FALSE | {"f", "neg", "negative", "ham", "none", "other", "normal", "否", "负面", "差评", "消极"}


def label_name(value: Any) -> str:
    """One spelling for what formats store differently: 1, 1.0 and " 1"; true, True and TRUE."""
    name = " ".join(unicodedata.normalize("NFC", cell_text(value)).strip("\u200b\ufeff").split())
    if whole := re.fullmatch(r"(-?[0-9]+)\.0+", name):
        return whole[1]
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?[eE]\+0[0-9]", name):  # As spreadsheets and NumPy write numbers.
        return cell_text(float(name))
    return name.lower() if name.lower() in ("true", "false") else name


def label_cell(value: Any) -> Cell:
    """A cell as one label, or as a list of them, including a list that was written out as text."""
    if isinstance(value, str) and value.strip().startswith("[") and value.rstrip().endswith("]"):
        value = _written_list(value.strip())
    if isinstance(value, list):
        return tuple(name for item in value if (name := label_name(item)))
    return label_name(value)


def _written_list(text: str) -> Any:
    if re.fullmatch(r"\[[\d\s]*\]", text):  # NumPy prints arrays without commas.
        return text[1:-1].split()
    try:
        value = ast.literal_eval(re.sub(r"'\s+'", "', '", text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text[1:-1].split(",") if "," in text else text
    return value if isinstance(value, list) else text


def truth(value: Any) -> bool | None:
    name = label_name(value).lower()
    return True if name in _TRUE else False if name in _FALSE else None


def lookalike(name: str) -> str | float:
    """Equal for labels that are probably one label typed in two ways."""
    name = unicodedata.normalize("NFKC", name).removesuffix(".")
    return int(name) if re.fullmatch(r"[-+]?[0-9]{1,30}", name) else name.casefold()


def ordered(labels: Iterable[str], multilabel: bool) -> list[str]:
    """Independent of row order. Numbers sort as numbers; of two classes, the positive one is second."""
    names = sorted(labels, key=natural)
    if all(_NUMBER.fullmatch(name) for name in names):
        return sorted(names, key=float)
    if len(names) == 2 and not multilabel:
        first, second = names
        return [second, first] if _positivity(first, second) > _positivity(second, first) else names
    return names


def _positivity(name: str, other: str) -> int:
    if re.match(r"(not|non|no)[\W_]", name.lower()) or re.fullmatch(
        f"(not|non|no|un|in|ir){re.escape(key(other))}", key(name)
    ):
        return -2
    return (key(name) in _POSITIVE) - (key(name) in _NEGATIVE)


def doubts(counts: dict[str, int]) -> list[str]:
    """Notes on labels that may be slips, such as a totals row or a missing value. They are kept all the same."""
    words = [name for name in counts if not _NUMBER.fullmatch(name)]
    if not 0 < len(words) <= len(counts) - len(words) >= 2:
        words = []
    notes = [f"Most labels are numbers, but not {listing(words)}; these are classes too."] if words else []
    if not words and len(counts) > 20 and all(map(_NUMBER.fullmatch, counts)):
        notes.append(f"The {len(counts):,} numbers are read as classes. For amounts, use --data.task regression.")
    single = [name for name, rows in counts.items() if rows == 1]
    if len(single) > 20 and 2 * len(single) > sum(counts.values()):
        notes.append("Most rows have a label of their own. Check --data.label_column.")
    elif single and len(single) < len(counts):
        notes.append(f"Labels with only one example: {listing(single)}.")
    return notes


def delimiters_in(cells: Iterable[str]) -> list[str]:
    cells = list(cells)
    return [delimiter for delimiter in DELIMITERS if any(delimiter in cell for cell in cells)]


def split_cell(cell: str, delimiter: str | None) -> tuple[str, ...]:
    parts = cell.split(None if delimiter.isspace() else delimiter) if delimiter else [cell]
    return tuple(name for part in parts if (name := label_name(part)))


def are_combinations(cells: list[str], delimiter: str) -> bool:
    """Whether distinct cells such as "a,b" combine labels seen elsewhere, rather than being names with a comma."""
    uses = Counter(part for cell in cells for part in set(split_cell(cell, delimiter)))
    joined = {part for cell in cells if delimiter in cell for part in split_cell(cell, delimiter)}
    return not joined.isdisjoint(cells) and 2 * sum(uses[part] > 1 for part in joined) >= len(joined)


def are_vectors(cells: list[Cell], version: int) -> bool:
    """Whether every cell is a list of 0 and 1 with one entry for each label."""
    bits, shortest = ({"0", "1", "false", "true"}, 2) if applies("structured labels", version) else ({"0", "1"}, 3)
    vectors = all(isinstance(cell, tuple) and set(cell) <= bits for cell in cells)
    return vectors and len({len(cell) for cell in cells}) == 1 and len(cells[0]) >= shortest
