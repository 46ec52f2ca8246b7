"""CSV files of users' rows, for a spreadsheet. No cell is run as a formula."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from lightning_text.reports.formats import Table
from lightning_text.safe_text import spreadsheet_cell
from lightning_text.store.files import atomic_path


def cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else spreadsheet_cell(value)


def csv_bytes(table: Table) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerows(map(cell, row) for row in (table.header, *table.rows))
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")  # Excel needs the BOM.


def write_csv(path: Path, table: Table) -> Path:
    with atomic_path(path) as partial:
        partial.write_bytes(csv_bytes(table))
    return path
