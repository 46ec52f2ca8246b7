"""How a row that `lt-run suggest` wrote is recognised, and read as it was before it was made safe for spreadsheets."""

from typing import Any

from lightning_text.readers.table import cell_text
from lightning_text.safe_text import spreadsheet_cell

LABEL, GUESS = "label", "model_guess"  # A row with a guess was chosen for being hard.


def as_suggested(row: dict[str, Any], label_column: str) -> dict[str, Any]:
    """Without the apostrophes that guard against formulas. An empty label is one that nobody has filled in yet."""
    row = {name: _unguarded(cell) for name, cell in row.items()}
    return row if cell_text(row.get(label_column)) else row | {label_column: None}


def _unguarded(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell and spreadsheet_cell(cell[1:]) == cell else cell
