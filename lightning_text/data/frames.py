"""Tables in memory as datasets. They are kept in the cache as Parquet, and then read like any file."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sized
from pathlib import Path
from typing import Any

import pyarrow as pa

from lightning_text.errors import UserError
from lightning_text.readers.table import cell_text
from lightning_text.store.files import cache_dir, cached_folder

_NAME = "table"  # What results call such a dataset


def dataset_name(dataset: Any) -> str | None:
    """What `--data.dataset` would take: a name or path as it is, or where a table, or a dict of splits, was put."""
    if dataset is None or isinstance(dataset, str | os.PathLike):
        return None if dataset is None else os.fspath(dataset)
    by_split = isinstance(dataset, Mapping) and len(dataset) > 0 and all(map(_is_table, dataset.values()))
    files = {f"{_NAME}/{split}": dataset[split] for split in dataset} if by_split else {_NAME: dataset}
    contents = {f"{name}.parquet": _parquet(arrow(table)) for name, table in files.items()}

    def fill(folder: Path) -> None:
        for name, content in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)

    key = hashlib.sha256(b"".join(name.encode() + hashlib.sha256(data).digest() for name, data in contents.items()))
    return str(cached_folder("tables", key.hexdigest()[:16], fill) / (_NAME if by_split else f"{_NAME}.parquet"))


def is_stored_table(dataset: str) -> bool:
    """Whether `dataset_name` gave this path."""
    return Path(dataset).is_relative_to(cache_dir() / "tables")


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the library: if nobody has, this is not one of its objects."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_table(value: Any) -> bool:
    return hasattr(value, "columns") or _is_a(value, "datasets", "Dataset")


def arrow(table: Any) -> pa.Table:
    if _is_a(table, "datasets", "Dataset"):
        return _with_class_names(table)
    if not (_is_table(table) or isinstance(table, Mapping)):
        raise UserError(
            f"The dataset is a {type(table).__name__}. Give a name, a path, a DataFrame, a datasets.Dataset, "
            'or a dict of columns such as {"text": [...], "label": [...]}.'
        )
    try:
        if _is_a(table, "pandas", "DataFrame"):  # Its index is not data.
            table = table.copy(deep=False)
            for index, dtype in enumerate(table.dtypes):
                if dtype.name in ("object", "category") and not _has_one_type(column := table.iloc[:, index]):
                    table.isetitem(index, _as_text(column.astype(object).where(column.notna(), None)))
            return pa.Table.from_pandas(table, preserve_index=False)
        if isinstance(table, Mapping):
            table = {name: cells if _has_one_type(cells) else _as_text(cells) for name, cells in table.items()}
        return pa.table(table)
    except (pa.ArrowException, ValueError, TypeError) as error:
        reason = "; ".join(map(str, error.args))
        raise UserError(
            f"The table cannot be read: {reason}. Give each column its own name and the same length."
        ) from error


def _has_one_type(cells: Any) -> bool:
    """Whether Parquet can hold a column as it is."""
    try:
        return not isinstance(cells, Sized) or bool(_parquet(pa.table({"cells": cells}).slice(0, 0)))
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return False


def _as_text(cells: Iterable[Any]) -> list[str | None]:
    """As a CSV file would hold them, with lists and objects as JSON."""
    return [
        json.dumps(cell, default=str) if isinstance(cell, list | tuple | dict) else cell_text(cell) or None
        for cell in cells
    ]


def _with_class_names(dataset: Any) -> pa.Table:
    table = dataset.with_format("arrow")[:]  # Unlike its `data`, this follows any shuffle or selection.
    for index, (column, feature) in enumerate(dataset.features.items()):
        if names := getattr(getattr(feature, "feature", feature), "names", None):
            table = table.set_column(index, column, class_names(table[column], names))
    return table


def _parquet(table: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()


def class_names(column: pa.ChunkedArray, names: list[str]) -> pa.Array:
    """Class ids as names; -1, which means unlabelled, as null."""

    def name(value: Any) -> Any:
        if isinstance(value, list):
            return [names[i] for i in value if i >= 0]
        return None if value is None or value < 0 else names[value]

    kind = pa.string() if pa.types.is_integer(column.type) else pa.list_(pa.string())
    return pa.array(map(name, column.to_pylist()), kind)
