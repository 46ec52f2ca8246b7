"""One row's text, features and weight, from the columns that have those roles."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from lightning_text.errors import UserError
from lightning_text.readers.columns import Roles
from lightning_text.readers.label_rules import label_name
from lightning_text.readers.table import MAX_LABEL_CHARS, Table, cell_text, quote, row_text
from lightning_text.store.migrations import applies
from lightning_text.text.features import Feature
from lightning_text.text.numbers import decimal_mark, is_ambiguous, is_code, is_number, read_number, why_not_a_number
from lightning_text.text.roles import TEXT_JOINT, headers, of_kind

TYPED = "\0"  # Leads a cell that the file typed as a number, to which no decimal mark applies


class Cells:
    def __init__(self, roles: Roles, features: Sequence[Feature] = ()) -> None:
        """`features` are a trained model's."""
        self.table, self.columns = roles.table, roles.columns
        self.text_columns = headers("text", roles.columns)
        self.feature_roles = of_kind("feature", roles.columns)
        numeric = [*headers("feature", roles.columns), *headers("weight", roles.columns)]
        self.marks = {name: roles.request.decimal_mark or column_mark(roles.table, name) for name in numeric}
        self.stored_marks = {
            role: roles.request.decimal_mark or feature.decimal_mark
            for role, feature in zip(self.feature_roles, features)
            if feature.decimal_mark is not None
        }
        self.as_written = roles.request.training and applies("one number format", roles.request.version)

    def text(self, line: int, row: dict[str, Any]) -> str:
        return TEXT_JOINT.join(filter(None, [row_text(self.table, line, row, name) for name in self.text_columns]))

    def features(self, line: int, row: dict[str, Any]) -> dict[str, str]:
        """By role. Training keeps them as written, until `settle_numbers` has seen them all."""
        return {role: self._feature(line, row, role) for role in self.feature_roles}

    def _feature(self, line: int, row: dict[str, Any], role: str) -> str:
        value = row.get(name := self.columns[role])
        if isinstance(value, list | dict):
            raise UserError(f"{self.table.at(line)}: the feature {quote(name)} holds nested data. Flatten it.")
        cell = cell_text(value)[:MAX_LABEL_CHARS]
        if self.as_written:
            return cell.lstrip(TYPED) if isinstance(value, str) else TYPED + feature_cell(cell, ".")
        if role in self.stored_marks:
            return feature_cell(cell, self.stored_marks[role] if isinstance(value, str) else ".")
        return _one_spelling(cell, self.marks[name])

    def mark_warnings(self) -> Iterable[str]:
        """Where the first rows show another decimal mark than the model's, and some number depends on it."""
        for role, stored in self.stored_marks.items():
            name = self.columns[role]
            if (shown := self.marks[name]) and shown != (stored or "."):
                written = [cell for _, row in self.table.sample if isinstance(cell := row.get(name), str)]
                if cell := next(filter(is_ambiguous, written), None):
                    yield (
                        f"{self.table.where}: {quote(name)} seems to mark decimals with {shown!r}, unlike the training "
                        f"data, so {quote(cell)} is read as {feature_cell(cell, stored)}. "
                        f"If that is wrong, set --data.decimal_mark {shown}"
                    )

    def weight(self, line: int, row: dict[str, Any], trained: bool) -> float:
        """Held-out rows are scored alike, and so need none."""
        if (name := self.columns.get("weight")) is None:
            return 1.0
        cell = cell_text(row.get(name))
        weight = read_number(cell, self.marks[name]) if cell or trained else 1.0
        if weight is None or weight < 0:
            fault = "below 0" if weight else why_not_a_number(cell)
            found = f"{quote(cell)}, {fault}" if cell else "empty"
            raise UserError(
                f"{self.table.at(line)}: the weight in {quote(name)} is {found}. "
                "Give every training row a number such as 1 or 2.5; 0 leaves a row out of the loss."
            )
        return weight


def feature_cell(cell: str, mark: str | None) -> str:
    """One spelling whatever the format: 1.234,50 € is 1234.5. A code such as 01.10 stays as it is."""
    return cell if is_code(cell) and re.fullmatch(r"[0-9]+\.[0-9]*[1-9]0*", cell) else _one_spelling(cell, mark)


def _one_spelling(cell: str, mark: str | None) -> str:
    # Digits alone stay as they are: a code may have leading zeros, or more digits than a float.
    if not cell.isdigit() and (number := read_number(cell, mark)) is not None:
        return cell_text(number)
    return label_name(cell)


def column_mark(table: Table, name: str) -> str | None:
    """A column's decimal mark, where its first rows show it."""
    return decimal_mark(filter(is_number, table.values(name)))
