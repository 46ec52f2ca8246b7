"""Records that each hold a label and all of its examples, as the training data of chatbots does."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lightning_text.readers.names import key, kind
from lightning_text.readers.table import Record

_EXAMPLES = ("examples", "utterances", "patterns", "phrases", "trainingphrases", "samples")
# [friday](day), [friday]{"entity": "day"} and [friday][{"entity": "day"}] all say "friday".
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()\[]+\)|\{[^{}]+\}|\[\{[^\[\]]+\}\])")


def examples_field(record: Any) -> str | None:
    """The field with the examples, if this is such a record."""
    if not isinstance(record, dict) or any(kind(name) == "text" for name in record):
        return None
    return next((name for name, cell in record.items() if key(name) in _EXAMPLES and _listed(cell)), None)


def row_per_example(records: Iterable[Record], field: str) -> Iterator[Record]:
    for line, record in records:
        for example in _listed(record.get(field)) or [record.get(field)]:
            text = example.get("text") if isinstance(example, dict) else example
            text = _ENTITY.sub(r"\1", text) if isinstance(text, str) else text
            yield line, record | {field: text, "text": text}


def _listed(cell: Any) -> list[Any]:
    """A list, or a text with a dash before each line."""
    if isinstance(cell, str) and cell.lstrip().startswith("-"):
        return [line.strip().removeprefix("-") for line in cell.split("\n") if line.strip()]
    return cell if isinstance(cell, list) else []
