"""Spreadsheets, Parquet and Arrow."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

from lightning_text.errors import UserError, require_installed
from lightning_text.readers.archives import DAMAGE
from lightning_text.readers.grid import Cells, grid_table
from lightning_text.readers.names import split_named
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import Record, Request, Table, listing
from lightning_text.safe_text import printable

if TYPE_CHECKING:
    from pyarrow import RecordBatch

BATCH_ROWS = 512
MAX_SHEET_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 4_000_000_000


def arrow_table(where: str, names: list[str], batches: Iterable["RecordBatch"]) -> Table:
    def rows() -> Iterator[Record]:
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return Table(where, rows(), names, unit="row")


def parquet_table(origin: Origin) -> Table:
    require_installed("pyarrow", f"{origin.where} is Parquet, and reading it")
    import pyarrow as pa
    import pyarrow.parquet as pq

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            with origin.seekable() as file:
                parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
                size = 0
                for batch in parquet.iter_batches(BATCH_ROWS, use_threads=False):
                    size += batch.nbytes
                    origin.check_unpacked(size)
                    yield batch
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{origin.where}: the Parquet file is damaged or cut short. Save it again.") from error

    return arrow_table(origin.where, [], batches())


def sheet_tables(origin: Origin, request: Request) -> list[Table]:
    """The one sheet that holds the data, or the sheets named after splits."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    tables = {}
    try:
        with origin.seekable() as file:
            _check_size(file, origin.where)
            book = CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and (cells := book.get_sheet_by_name(sheet.name)).start:
                where = f"{origin.where} [{printable(sheet.name)}]"
                tables[sheet.name] = grid_table(where, _rows(cells), request, [], "row")
    except (CalamineError, *DAMAGE, OSError, RuntimeError, UnicodeError) as error:  # zipfile raises all these.
        raise UserError(
            f"{origin.where}: not a readable spreadsheet. It may be damaged or have a password. "
            "Save it again as xlsx or CSV."
        ) from error
    chosen = [name for name in tables if split_named(name)]
    if len(chosen) > 1:
        for name in chosen:
            tables[name].split = split_named(name)
    else:
        chosen = [name for name, table in tables.items() if table.headed and table.sample] or list(tables)
        if len(chosen) > 1:
            chosen = [name for name in chosen if len(tables[name].names) > 1] or chosen
        if len(chosen) > 1:
            raise UserError(
                f"{origin.where}: the sheets {listing(chosen)} all hold data. "
                "Keep one and hide or delete the others, or name them train, dev and test."
            )
    if others := [name for name in tables if name not in chosen]:
        tables[chosen[0]].notes.append(f"{origin.where}: did not read the sheets {listing(others)}.")
    return [tables[name] for name in chosen]


def _rows(sheet: Any) -> Iterator[Cells]:
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # A sheet stores every number as a float.
        row = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
        yield number, [] if row == [""] else row


def _check_size(file: IO[bytes], where: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would exhaust memory."""
    if file.read(2) == b"PK":
        archive = zipfile.ZipFile(file)
        too_big = sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES
        for name in [] if too_big else archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    too_big |= _area(sheet) > MAX_SHEET_CELLS
        if too_big:
            raise UserError(
                f"{where}: the workbook is over the limit of {MAX_SHEET_CELLS:,} cells a sheet or "
                f"{MAX_WORKBOOK_BYTES:,} bytes unpacked. Delete stray cells far from the data, or save it as CSV."
            )
    file.seek(0)


def _area(sheet: IO[bytes]) -> int:
    width = height = 0
    while block := sheet.read(1 << 20):
        cells = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>', block)
        for letters in {letters for letters, _ in cells}:
            width = max(width, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))))
        height = max(height, int(cells[-1][1])) if cells else height
    return width * height
