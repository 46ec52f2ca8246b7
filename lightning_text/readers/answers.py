"""A collection of answers to search among, from any file that has one on each row."""

from collections.abc import Callable, Iterable, Iterator

from lightning_text.readers.columns import Columns, requested
from lightning_text.readers.folders import tables_at
from lightning_text.readers.inputs import InputRow, input_rows
from lightning_text.readers.table import Request, Table


def read_answers(
    source: str | Iterable[Table],
    *,
    text_column: Columns = None,
    trained_column: str | None = None,
    encoding: str | None = None,
    max_unpacked_gb: float | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Iterator[InputRow]:
    """Each row, with its answer as `text`. `trained_column` is the training file's, and is used if it is here too."""
    request = Request(
        requested(text_column, None),
        hints={"text": trained_column} if trained_column else {},
        encoding=encoding,
        plain=True,
        answers=True,
        max_unpacked_gb=max_unpacked_gb,
    )
    notes: list[str] = []
    tables = tables_at(source, request, notes) if isinstance(source, str) else source
    return input_rows(tables, request, (), notes, on_note)
