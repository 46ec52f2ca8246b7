"""Folders and archives: train/dev/test files, a file or folder per class, or a folder per split that holds either."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lightning_text.errors import UserError
from lightning_text.readers.archives import ARCHIVE_NAME, Entry, bare_name
from lightning_text.readers.classes import class_names, class_table, may_have_labels, with_class
from lightning_text.readers.entries import entries_of, note_unread, opened_archive
from lightning_text.readers.formats import TABLE_SUFFIXES, is_archive, open_tables
from lightning_text.readers.names import SPLIT_ORDER, split_within
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import Request, Table, listing
from lightning_text.safe_text import printable

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|dataset_infos?)\b|.*\.readme\b|.*\.(md|py|ipynb|sh|pdf|log|ya?ml)$", re.IGNORECASE
)


def tables_at(path: str | Entry, request: Request, notes: list[str], split: str | None = None) -> Iterator[Table]:
    """The tables of a file, a folder, an archive or standard input ("-"). Read each before asking for the next."""
    entry = Path(path).expanduser() if isinstance(path, str) else path
    if path != "-" and entry.is_dir():
        yield from folder_tables(entry, request, notes, split)
        return
    origin = Origin(path, request)
    if is_archive(origin):
        with opened_archive(origin) as root:
            yield from tables_at(_content(root), request, notes, split)
        return
    tables = open_tables(origin, request) or [Table(origin.where, iter(()))]
    if request.training:  # The first table sets the columns for the rest.
        tables.sort(key=lambda table: table.split != "train")
    for table in tables:
        table.split = split or table.split
        yield table


def _content(folder: Entry) -> Entry:
    """An archive's only file or folder stands for the archive."""
    inside = [entry for entry in entries_of(folder) if entry.is_dir() or not _NOT_DATA.match(entry.name)]
    if len(inside) != 1:
        return folder
    return _content(inside[0]) if inside[0].is_dir() else inside[0]


def folder_tables(folder: Entry, request: Request, notes: list[str], split: str | None = None) -> Iterator[Table]:
    """Tables in the order train, val, test, each opened only when the one before has been read."""
    folders, files = _candidates(folder, notes)
    where = printable(folder)
    parts: dict[str | None, list[Entry]]
    if split is None and (named := _by_split(folders, files)):
        parts = named
    elif len(folders) > 1 or (folders and not _is_wrapper(folders, files, split)):
        note_unread(where, files, notes)
        yield class_table(folder, folders, request, split)
        return
    elif folders or files:
        parts = {split: folders or _tabular(files)}
    else:
        raise UserError(f"{where}: the folder has no data files. Give a file, or a folder of train and test files.")
    used = {path for paths in parts.values() for path in paths}
    note_unread(where, [entry for entry in folders + files if entry not in used], notes)
    for name, paths in parts.items():
        if _are_shards(paths) or (request.plain and name == split):
            for path in paths:
                yield from tables_at(path, request, notes, name)
            continue
        found = listing(path.name for path in paths)
        if name == split:
            problem = (
                f"cannot tell how to use {found}. Give one file, name the files train, dev and test, "
                "or make a file or a folder for each class, with no other labels in it."
            )
        else:
            problem = (
                f"{found} could each be the {name} split. "
                "Keep one in the folder, or number them if they are parts of one split."
            )
        yield from _file_per_class(where, paths, request, notes, name, UserError(f"{where}: {problem}"))


def _candidates(folder: Entry, notes: list[str]) -> tuple[list[Entry], list[Entry]]:
    """The subfolders and the data files. An archive is passed over if it may have been unpacked beside itself."""
    entries = entries_of(folder)
    folders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if not entry.is_dir() and not _NOT_DATA.match(entry.name)]
    loose = [file for file in files if not ARCHIVE_NAME.search(file.name)]
    if folders or _has_train(loose) or (loose and not _has_train(files)):
        note_unread(printable(folder), [file for file in files if ARCHIVE_NAME.search(file.name)], notes)
        return folders, loose
    return folders, files


def _has_train(files: list[Entry]) -> bool:
    return any(split_within(file.name) == "train" for file in files)


def _tabular(paths: list[Entry]) -> list[Entry]:
    return [path for path in paths if bare_name(path).suffix.lower() in TABLE_SUFFIXES] or paths


def _file_per_class(
    where: str, files: list[Entry], request: Request, notes: list[str], split: str | None, otherwise: UserError
) -> Iterator[Table]:
    labels = class_names(files)
    if labels is None or any(file.is_dir() for file in files) or "label" in request.options or request.flags:
        raise otherwise
    if not request.plain:
        notes.append(f"{where}: each file is a class, named after it: {listing(labels)}.")
    for file, label in zip(files, labels):
        for table in tables_at(file, replace(request, plain=True), notes, split):
            if may_have_labels(table):
                raise otherwise
            yield table if request.plain else with_class(table, label)


def _is_wrapper(folders: list[Entry], files: list[Entry], split: str | None) -> bool:
    """A lone subfolder that holds the data, as unpacked archives have, and is not a class."""
    inside = entries_of(folders[0])
    return not files and any(
        entry.is_dir() or bare_name(entry).suffix.lower() in TABLE_SUFFIXES or (not split and split_within(entry.name))
        for entry in inside
    )


def _are_shards(paths: list[Entry]) -> bool:
    return len({re.sub(r"-of-.*?(?=\.|$)|\d+", "", path.name) for path in paths}) == 1


def _by_split(folders: list[Entry], files: list[Entry]) -> dict[str | None, list[Entry]]:
    found = {entry: split for entry in folders + files if (split := split_within(entry.name))}
    named = {found.get(folder) for folder in folders}
    # "train" beside "bus" and "plane" is a class, and so is "testing" beside "design".
    if None in named and (len(named) < 3 or "train" not in named):
        found = {entry: split for entry, split in found.items() if entry in files}
        if len(folders) > 1 and "train" not in found.values():
            return {}
    paths = {split: _tabular([path for path in found if found[path] == split]) for split in SPLIT_ORDER}
    return {split: each for split, each in paths.items() if each}
