"""Folders: train/dev/test files, a folder per class, or a folder per split that holds either."""

import re
from collections.abc import Iterator
from pathlib import Path

from lightning_text.data.corpus import SPLITS
from lightning_text.data.readers.formats import TABLE_SUFFIXES, open_tables
from lightning_text.data.readers.names import natural, split_within
from lightning_text.data.readers.origin import Origin, bare_name, reading
from lightning_text.data.readers.table import (
    MAX_FIELD_CHARS,
    Record,
    Request,
    Table,
    count,
    listing,
    too_long,
)
from lightning_text.errors import UserError
from lightning_text.safe_text import printable

_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|(thumbs\.db|desktop\.ini)$", re.IGNORECASE)
_NOT_DATA = re.compile(r"(readme|licen[cs]e|dataset_infos?)\b|.*\.(md|py|ipynb|sh|pdf|log|ya?ml|zip)$", re.IGNORECASE)
_NOT_TEXT = (".jpg", ".jpeg", ".png", ".gif", ".pdf", ".doc", ".docx", ".zip", ".parquet", ".xlsx", ".xls")


def folder_tables(folder: Path, request: Request, notes: list[str], split: str | None = None) -> Iterator[Table]:
    """Tables in the order train, val, test, each opened only when the one before has been read."""
    entries = _entries(folder)
    folders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if not entry.is_dir() and not _NOT_DATA.match(entry.name)]
    where = printable(folder)
    parts: dict[Path, str | None]
    if split is None and (named := _by_split(folders, files)):
        parts = dict(named)
    elif len(folders) > 1 or (folders and not _is_wrapper(folders, files, split)):
        _note_unread(where, files, notes)
        yield _class_table(folder, folders, request, split)
        return
    elif folders:
        parts = {folders[0]: split}
    elif files:
        tabular = [file for file in files if bare_name(file).suffix.lower() in TABLE_SUFFIXES]
        parts = dict.fromkeys(tabular or files, split)
        if not request.plain and not _are_shards(list(parts)):
            raise UserError(
                f"{where}: cannot tell how to use {listing(file.name for file in parts)}. Give one file, "
                "name the files train, dev and test, or make a folder for each class with a file for each text."
            )
    else:
        raise UserError(f"{where}: the folder has no data files. Give a file, or a folder of train and test files.")
    _note_unread(where, [entry for entry in folders + files if entry not in parts], notes)
    for path, name in parts.items():
        if path.is_dir():
            yield from folder_tables(path, request, notes, name)
            continue
        for table in open_tables(path, request) or [Table(printable(path), iter(()))]:
            table.split = name or table.split
            yield table


def _entries(folder: Path) -> list[Path]:
    with reading(printable(folder)):
        return sorted((e for e in folder.iterdir() if not _CLUTTER.match(e.name)), key=lambda e: natural(e.name))


def _note_unread(where: str, entries: list[Path], notes: list[str]) -> None:
    if entries:
        notes.append(f"{where}: did not read {listing(entry.name for entry in entries)}.")


def _is_wrapper(folders: list[Path], files: list[Path], split: str | None) -> bool:
    """A lone subfolder that holds the data, as unpacked archives have, and is not a class."""
    inside = _entries(folders[0])
    return not files and any(
        entry.is_dir() or bare_name(entry).suffix.lower() in TABLE_SUFFIXES or (not split and split_within(entry.name))
        for entry in inside
    )


def _are_shards(paths: list[Path]) -> bool:
    return len({re.sub(r"-of-.*?(?=\.|$)|\d+", "", path.name) for path in paths}) == 1


def _by_split(folders: list[Path], files: list[Path]) -> dict[Path, str]:
    found = {entry: split for entry in folders + files if (split := split_within(entry.name))}
    named = {found.get(folder) for folder in folders}
    # "train" beside "bus" and "plane" is a class, and so is "testing" beside "design".
    if None in named and (len(named) < 3 or "train" not in named):
        found = {entry: split for entry, split in found.items() if entry in files}
        if len(folders) > 1 and "train" not in found.values():
            return {}
    parts: dict[Path, str] = {}
    for split in SPLITS:
        paths = [path for path, name in found.items() if name == split]
        paths = [path for path in paths if bare_name(path).suffix.lower() in TABLE_SUFFIXES] or paths
        if paths and not _are_shards(paths):
            raise UserError(
                f"{printable(paths[0].parent)}: {listing(path.name for path in paths)} could each be the {split} "
                "split. Keep one in the folder, or number them if they are parts of one split."
            )
        parts |= dict.fromkeys(paths, split)
    return parts


def _class_table(folder: Path, classes: list[Path], request: Request, split: str | None) -> Table:
    where, notes = printable(folder), list[str]()

    def rows() -> Iterator[Record]:
        number = guessed = 0
        for class_folder in classes:
            if class_folder.name == "unsup" and not request.plain:  # IMDB keeps its unlabelled reviews here.
                _note_unread(where, [class_folder], notes)
                continue
            paths = list(_walk(class_folder))
            texts = [path for path in paths if path.suffix.lower() not in _NOT_TEXT]
            _note_unread(printable(class_folder), [path for path in paths if path.suffix.lower() in _NOT_TEXT], notes)
            if not texts:
                notes.append(f"{printable(class_folder)}: holds no texts, so it is not a class.")
            for path in texts:
                origin = Origin(path, request.encoding)
                number += 1
                yield number, {"text": _document(origin), "label": class_folder.name, "file": str(path)}
                guessed += bool(origin.notes)
        if guessed:
            notes.append(
                f"{where}: guessed the encoding of {count(guessed, 'file')} not in UTF-8. --data.encoding sets it."
            )

    return Table(where, rows(), ["text", "label"], fixed=True, unit="file", split=split, notes=notes)


def _walk(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _walk(entry)


def _document(origin: Origin) -> str:
    if bare_name(origin.path).suffix.lower() in (".csv", ".tsv", ".jsonl"):
        raise UserError(
            f"{origin.where}: in a folder per class each file is one text, but this is a table. "
            "Give the table itself, or join the tables into one with a label column."
        )
    lines, size = [], 0
    for line in origin.lines():
        lines.append(line)
        size += len(line)
        if size > MAX_FIELD_CHARS:
            raise too_long(origin.where, "text", MAX_FIELD_CHARS)
    return "".join(lines)
