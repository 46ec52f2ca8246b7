"""Rows to predict, streamed in order."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from lightning_text.data.readers import names
from lightning_text.data.readers.archives import Packed
from lightning_text.data.readers.columns import Roles
from lightning_text.data.readers.folders import tables_at
from lightning_text.data.readers.label_rules import label_name
from lightning_text.data.readers.table import Request, cell_text, row_text


class InputRow(NamedTuple):
    text: str
    pair: str | None
    group: str | None  # None if the input has no group column, or the row has no id.
    fields: dict[str, Any]  # The row's own columns, ready for JSON.
    line: int  # From 1. The row's number where the format has no lines.


def read_inputs(
    path: str | Packed,
    *,
    pairs: bool,
    text_column: str | int | None = None,
    pair_column: str | int | None = None,
    group_column: str | int | None = None,
    encoding: str | None = None,
    hints: Mapping[str, str] | None = None,
    on_note: Callable[[str], object] | None = None,
    max_unpacked_gb: float | None = None,
) -> Iterator[InputRow]:
    """One `InputRow` for each row of a file, a folder or standard input ("-"), rows with empty text included.

    `hints` are the training corpus's `columns`. `on_note` is told the columns chosen and anything guessed or skipped.
    """
    given = {"text": text_column, "pair": pair_column if pairs else None, "group": group_column}
    options = {role: column for role, column in given.items() if column is not None}
    request = Request(
        options, hints=hints or {}, encoding=encoding, plain=True, pairs=pairs, max_unpacked_gb=max_unpacked_gb
    )
    notes: list[str] = []
    for table in tables_at(path, request, notes):
        if not table.sample:
            continue
        roles = Roles(table, request)
        if pairs:
            roles.find_pair(required=True)
            roles.need("text")
            roles.need("pair")
            roles.find("group", *names.QUESTION_ID)
        else:
            roles.find_text()
        if not table.fixed:
            notes.append(f"{table.where}: {roles.describe()}.")
        _tell(on_note, notes, table.notes)
        text, pair, group = (roles.columns.get(role) for role in ("text", "pair", "group"))
        for line, row in table.rows:
            yield InputRow(
                row_text(table, line, row, text or ""),
                row_text(table, line, row, pair) if pair is not None else None,
                label_name(row.get(group)) or None if group is not None else None,
                {name: _jsonable(cell) for name, cell in row.items()},
                line,
            )
        _tell(on_note, notes, table.notes)


def _tell(on_note: Callable[[str], object] | None, *pending: list[str]) -> None:
    for notes in pending:
        if on_note:
            for note in notes:
                on_note(note)
        notes.clear()


def _jsonable(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int):
        return cell
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, list | tuple):
        return [_jsonable(item) for item in cell]
    if isinstance(cell, dict):
        return {str(name): _jsonable(item) for name, item in cell.items()}
    return cell.isoformat() if hasattr(cell, "isoformat") else cell_text(cell)
