"""Labels held in an object: `{"choices": ["a", "b"]}`, `{"a": 1.0, "b": 0.0}` or `[{"label": "a", "score": 0.9}]`."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lightning_text.readers import names
from lightning_text.readers.label_rules import truth
from lightning_text.readers.table import cell_text
from lightning_text.text.numbers import read_number

_LABEL_KEYS = (*names.LABEL[0], *names.CHOSEN, "name", "value", *names.LABEL[1], *names.LABEL[2])
_SCORE_KEYS = ("score", "confidence", "probability")


def written_object(cell: str) -> Any:
    """A cell that is an object or a list of them, as JSON or Python writes it. `{a,b}` is PostgreSQL's list."""
    text = cell.strip()
    if not (text.startswith(("{", "[{")) and text.endswith(("}", "}]"))):
        return cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = parse(text)
            return list(value) if isinstance(value, set) else value
    flat = text[0] == "{" and not {":", "{"} & set(text[1:])
    return [part.strip('" ') for part in text[1:-1].split(",")] if flat else cell


def is_object(value: Any) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(v, list | tuple | dict) for v in value)
    )


def scored_labels(value: Any) -> dict[str, float]:
    """Each label that an object names, with its score, or 1 if it has none. A ValueError if it names no labels."""
    if isinstance(value, list):
        if all(isinstance(item, tuple) and len(item) == 2 for item in value):  # Arrow's maps
            return scored_labels(dict(value))
        if any(isinstance(item, list | tuple) for item in value):
            raise ValueError
        return {label: score for item in value for label, score in scored_labels(item).items()}
    if not isinstance(value, dict):
        return {cell_text(value): 1.0} if cell_text(value) else {}
    if "start" in value and "end" in value and _score(value["end"]) not in (None, 0, 1):  # A span of the text
        raise ValueError
    fields = {names.key(name): cell for name, cell in value.items()}
    scores = {str(name): _score(cell) for name, cell in value.items() if cell is not None}
    if None not in scores.values() and fields.keys().isdisjoint(names.LABEL[0]):
        return {name: score or 0.0 for name, score in scores.items()}
    if (field := next((name for name in _LABEL_KEYS if name in fields), None)) is None:
        raise ValueError
    score = next((found for name in _SCORE_KEYS if (found := _score(fields.get(name))) is not None), 1.0)
    return {label: own * score for label, own in scored_labels(fields[field]).items()}


def chosen(scores: Mapping[str, float]) -> list[str] | None:
    """Of votes, or of probabilities that add up to 1, the best label, and None for a tie. Else those of 0.5 or more."""
    best = max(scores.values(), default=0)
    if best > 1 or (len(scores) > 1 and abs(sum(scores.values()) - 1) < 0.02):
        leaders = [label for label, score in scores.items() if score == best]
        return leaders if len(leaders) == 1 else None
    return [label for label, score in scores.items() if score >= 0.5]


def _score(cell: Any) -> float | None:
    if isinstance(cell, list | dict):
        return None
    return read_number(cell_text(cell)) if (state := truth(cell)) is None else float(state)
