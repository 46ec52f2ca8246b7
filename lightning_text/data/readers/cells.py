"""One row's text, features and weight, from the columns that have those roles."""

from typing import Any

from lightning_text.data.readers.columns import Roles
from lightning_text.data.readers.label_rules import label_name
from lightning_text.data.readers.table import MAX_LABEL_CHARS, Table, cell_text, quote, row_text
from lightning_text.errors import UserError
from lightning_text.text.numbers import decimal_mark, is_number, read_number, why_not_a_number
from lightning_text.text.roles import TEXT_JOINT, headers, of_kind


class Cells:
    def __init__(self, roles: Roles) -> None:
        self.table, self.columns = roles.table, roles.columns
        self.text_columns = headers("text", roles.columns)
        self.feature_roles = of_kind("feature", roles.columns)
        numeric = [*headers("feature", roles.columns), *headers("weight", roles.columns)]
        self.marks = {name: column_mark(roles.table, name) for name in numeric}

    def text(self, line: int, row: dict[str, Any]) -> str:
        return TEXT_JOINT.join(filter(None, [row_text(self.table, line, row, name) for name in self.text_columns]))

    def features(self, line: int, row: dict[str, Any]) -> dict[str, str]:
        """By role, each in one spelling whatever the format: 1.234,50 € is 1234.5."""
        return {role: self._feature(line, row, self.columns[role]) for role in self.feature_roles}

    def _feature(self, line: int, row: dict[str, Any], name: str) -> str:
        value = row.get(name)
        if isinstance(value, list | dict):
            raise UserError(f"{self.table.at(line)}: the feature {quote(name)} holds nested data. Flatten it.")
        cell = cell_text(value)[:MAX_LABEL_CHARS]
        # Digits alone stay as they are: a code may have leading zeros, or more digits than a float.
        if not cell.isdigit() and (number := read_number(cell, self.marks[name])) is not None:
            return cell_text(number)
        return label_name(cell)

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


def column_mark(table: Table, name: str) -> str | None:
    """A column's decimal mark, where its first rows show it."""
    return decimal_mark(filter(is_number, table.values(name)))
