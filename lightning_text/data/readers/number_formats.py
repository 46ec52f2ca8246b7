"""The decimal mark of each feature column, learnt once all the rows have been read."""

import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import Source
from lightning_text.data.readers.cells import TYPED, feature_cell, unsettled_mark
from lightning_text.text.numbers import learnt_mark
from lightning_text.text.roles import of_kind


def settle_numbers(
    splits: dict[str, pa.Table], columns: dict[str, str], source: Source, notes: list[str]
) -> dict[str, str]:
    """Put the feature cells of `splits` in one spelling, and return each column's mark by its role."""
    marks, trained = {}, dict(source.trained_marks)
    for role in of_kind("feature", columns):
        distinct = pc.unique(pa.chunked_array([chunk for table in splits.values() for chunk in table[role].chunks]))
        cells = distinct.to_pylist()
        written = [cell for cell in cells if not cell.startswith(TYPED)]
        mark = marks[role] = source.decimal_mark or (trained[role] if role in trained else learnt_mark(written))
        notes += [] if mark else unsettled_mark(columns[role], written)
        spelt = pa.array([cell[1:] if cell.startswith(TYPED) else feature_cell(cell, mark) for cell in cells])
        for split, table in splits.items():
            column = spelt.take(pc.index_in(table[role], distinct))
            splits[split] = table.set_column(table.column_names.index(role), role, column)
    return marks
