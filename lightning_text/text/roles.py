"""The roles of a table's columns. Several columns of one kind are numbered: "text", "text 2", ..."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

Column = TypeVar("Column")
TEXT_JOINT = "\n\n"  # Between the parts of a text that comes from several columns. It ends a sentence.


def numbered(kind: str, columns: Iterable[Column]) -> dict[str, Column]:
    return {kind if number == 1 else f"{kind} {number}": column for number, column in enumerate(columns, 1)}


def kind_of(role: str) -> str:
    return role.partition(" ")[0]


def of_kind(kind: str, roles: Iterable[str]) -> list[str]:
    return [role for role in roles if kind_of(role) == kind]


def headers(kind: str, columns: Mapping[str, str]) -> list[str]:
    return [columns[role] for role in of_kind(kind, columns)]


def option(role: str) -> str:
    """The option that names this role's column."""
    return f"--data.{kind_of(role)}_column{'s' * (kind_of(role) == 'feature')}"
