"""The decimal mark of each feature column, learnt once all the rows have been read."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import Source
from lightning_text.errors import UserError
from lightning_text.readers.cells import TYPED, feature_cell
from lightning_text.readers.table import Table, quote
from lightning_text.text.numbers import is_ambiguous, learnt_mark, read_number
from lightning_text.text.roles import of_kind


def settle_numbers(
    splits: dict[str, pa.Table], columns: dict[str, str], first: Table, source: Source, notes: list[str]
) -> dict[str, str]:
    """Put the feature cells of `splits` in one spelling, and return each column's mark by its role."""
    marks, trained = {}, dict(source.trained_marks)
    for role in of_kind("feature", columns):
        distinct = pc.unique(pa.chunked_array([chunk for table in splits.values() for chunk in table[role].chunks]))
        cells = distinct.to_pylist()
        written = [cell for cell in cells if not cell.startswith(TYPED)]
        mark = marks[role] = source.decimal_mark or (trained[role] if role in trained else learnt_mark(written))
        if not mark and role not in trained:
            notes += unsettled_mark(first, columns[role], written)
        spelt = pa.array([cell[1:] if cell.startswith(TYPED) else feature_cell(cell, mark) for cell in cells])
        for split, table in splits.items():
            column = spelt.take(pc.index_in(table[role], distinct))
            splits[split] = table.set_column(table.column_names.index(role), role, column)
    return marks


def unsettled_mark(table: Table, name: str, cells: Iterable[str]) -> list[str]:
    """For a column that shows no decimal mark: a note if a dot is taken for one, or an error if that is unsafe."""
    cell = next((cell for cell in cells if "." in cell and is_ambiguous(cell) and read_number(cell)), None)
    if cell and table.semicolons:
        raise UserError(
            f"{table.where}: in {quote(name)}, the dot of {quote(cell)} may mark decimals or thousands. "
            "Set --data.decimal_mark . for decimals, or --data.decimal_mark , for thousands."
        )
    note = f"In {quote(name)}, the dot of {quote(cell)} marks decimals. For thousands, set --data.decimal_mark ,"
    return [note] if cell else []
