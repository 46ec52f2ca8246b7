"""Rows to predict, streamed in order."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lightning_text.errors import UserError
from lightning_text.readers import names
from lightning_text.readers.archives import Packed
from lightning_text.readers.cells import Cells
from lightning_text.readers.columns import Columns, Roles, requested
from lightning_text.readers.folders import tables_at
from lightning_text.readers.label_rules import label_name
from lightning_text.readers.nested import add_nested_columns
from lightning_text.readers.table import Request, Table, cell_text, listing, quote, row_text
from lightning_text.text.features import Feature, TextWithFeatures, unknown_values
from lightning_text.text.roles import headers, of_kind
from lightning_text.text.tokenizer import NEWEST_VERSION

log = logging.getLogger(__name__)
_COUNTED_ROWS = 10_000


class InputRow(NamedTuple):
    text: str  # It carries the row's feature cells, if the model reads any.
    pair: str | None
    group: str | None  # None if the input has no group column, or the row has no id.
    fields: dict[str, Any]  # The row's own columns, ready for JSON.
    line: int  # From 1. The row's number where the format has no lines.


def read_inputs(
    path: str | Packed,
    *,
    pairs: bool,
    text_column: Columns = None,
    pair_column: str | int | None = None,
    group_column: str | int | None = None,
    encoding: str | None = None,
    hints: Mapping[str, str] | None = None,
    on_note: Callable[[str], object] | None = None,
    max_unpacked_gb: float | None = None,
    features: Sequence[Feature] = (),
    feature_columns: Columns = None,
    decimal_mark: str | None = None,
    version: int = NEWEST_VERSION,
) -> Iterator[InputRow]:
    """One `InputRow` for each row of a file, a folder or standard input ("-"), rows with empty text included.

    `hints` are the training corpus's `columns`. `on_note` is told the columns chosen and anything guessed or skipped.
    `features` are the model's, and `feature_columns` their columns here if those have other names.
    `decimal_mark` overrides the features' own. `version` is that of the readers that read the training data.
    """
    options = requested(text_column, feature_columns, pair=pair_column if pairs else None, group=group_column)
    if feature_columns is not None and len(of_kind("feature", options)) != len(features):
        wanted = (
            f"{listing(feature.name for feature in features)}: give one for each" if features else "none: remove it"
        )
        raise UserError(f"--data.feature_columns does not fit the model, whose feature columns are {wanted}.")
    request = Request(
        options,
        hints=hints or {},
        encoding=encoding,
        plain=True,
        pairs=pairs,
        max_unpacked_gb=max_unpacked_gb,
        version=version,
        decimal_mark=decimal_mark,
    )
    notes: list[str] = []
    return input_rows(tables_at(path, request, notes), request, features, notes, on_note)


def input_rows(
    tables: Iterable[Table],
    request: Request,
    features: Sequence[Feature],
    notes: list[str],
    on_note: Callable[[str], object] | None = None,
) -> Iterator[InputRow]:
    for table in tables:
        if not table.sample:
            continue
        add_nested_columns(table, request)
        roles = Roles(table, request)
        _find_trained_columns(roles, features)
        if request.pairs:
            roles.find_pair(required=True)
            roles.need("text")
            roles.need("pair")
            roles.find("group", *names.QUESTION_ID)
        else:
            if request.answers:
                roles.find("text", names.ANSWER, *names.TEXT[:2])
            roles.find_text()
        if not table.fixed:
            notes.append(f"{table.where}: {roles.describe()}.")
        _tell(on_note, notes, table.notes)
        read, pair, group = Cells(roles, features), roles.columns.get("pair"), roles.columns.get("group")
        for warning in read.mark_warnings():
            log.warning("%s", warning)
        seen: list[Counter[str]] = [Counter() for _ in features]
        for index, (line, row) in enumerate(table.rows):
            cells = read.features(line, row).values()
            for counts, cell in zip(seen, cells) if cells and index < _COUNTED_ROWS else ():
                counts[cell] += 1
            yield InputRow(
                with_features(read.text(line, row), cells, features, table.at(line)) if cells else read.text(line, row),
                row_text(table, line, row, pair) if pair is not None else None,
                label_name(row.get(group)) or None if group is not None else None,
                {name: _jsonable(cell) for name, cell in row.items() if name not in table.added},
                line,
            )
        for feature, counts in zip(features, seen):
            if unknown := unknown_values(feature, counts, table.where):
                log.warning("%s", unknown)
        _tell(on_note, notes, table.notes)


def with_features(text: str, cells: Iterable[str], features: Sequence[Feature], place: str) -> str:
    """The text, carrying cells that are known to be readable."""
    cells = tuple(cells)
    for feature, cell in zip(features, cells):
        try:
            feature.code(cell)
        except ValueError as reason:
            raise UserError(
                f"{place}: the model reads {quote(feature.name)} as a number, but it is {quote(cell)}, {reason}. "
                "Write it as in 1234.5, or leave it empty."
            ) from None
    return TextWithFeatures.of(text, cells)


def _find_trained_columns(roles: Roles, features: Sequence[Feature]) -> None:
    """The several texts and the features of a model that was trained on a table. What is absent counts as empty."""
    table, texts, absent = roles.table, headers("text", roles.request.hints), list[str]()
    # With none of its text columns, the input has the text in one piece, under any usual name.
    if len(texts) > 1 and "text" not in roles.columns and set(map(names.key, texts)) & set(map(names.key, table.names)):
        absent += roles.find_trained("text")
    if features and "feature" not in roles.columns:
        absent += roles.find_trained("feature")
    if absent:
        log.warning("%s lacks columns that the model reads, so they count as empty: %s.", table.where, listing(absent))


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
