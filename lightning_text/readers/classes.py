"""Data whose labels are names on disk: a folder for each class, or a file for each."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lightning_text.errors import UserError
from lightning_text.readers import names
from lightning_text.readers.archives import Entry, bare_name
from lightning_text.readers.entries import entries_of, note_unread
from lightning_text.readers.formats import TABLE_SUFFIXES
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import MAX_FIELD_CHARS, Record, Request, Table, count, too_long
from lightning_text.safe_text import printable

_NOT_TEXT = (".jpg", ".jpeg", ".png", ".gif", ".pdf", ".doc", ".docx", ".zip", ".parquet", ".xlsx", ".xls")
# texts.txt beside labels.txt are two columns, not two classes.
_NOT_CLASSES = {*names.LABEL[0], *names.PLURAL_LABELS, "y", "target", "targets", "text", "texts", "data", "vocab"}


def class_names(files: list[Entry]) -> list[str] | None:
    """What tells the files' names apart, as "neg" and "pos" do in reviews_neg.txt and reviews_pos.txt."""
    bare = [bare_name(file) for file in files]
    stems = [name.stem if name.suffix.lower() in (*TABLE_SUFFIXES, ".txt") else name.name for name in bare]
    words = [re.findall(r"[^._ -]+|.", stem) for stem in stems]
    for end in (0, -1):
        while all(words) and len({each[end] for each in words}) == 1:
            for each in words:
                del each[end]
    found = ["".join(each) for each in words]
    return found if len(set(found) - {""}) == len(files) and not _NOT_CLASSES & set(map(names.key, found)) else None


def may_have_labels(table: Table) -> bool:
    """Whether a file holds labels, beside its texts or as a list of its own, so that its name is not the class."""
    if not table.headed or any(names.kind(name) == "label" for name in table.names):
        return True
    lines = [row["text"] for _, row in table.sample if row["text"].strip()] if table.fixed else []
    repeated_words = 2 * len(set(lines)) <= len(lines) and all(len(line.split()) == 1 for line in lines)
    return bool(lines) and (repeated_words or all("\t" in line for line in lines))


def with_class(table: Table, label: str) -> Table:
    rows = ((line, row | {"label": label}) for line, row in table.rows)
    return replace(table, rows=rows, names=[*table.names, "label"])


def class_table(folder: Entry, classes: list[Entry], request: Request, split: str | None) -> Table:
    where, notes = printable(folder), list[str]()

    def rows() -> Iterator[Record]:
        number = guessed = 0
        for class_folder in classes:
            if class_folder.name == "unsup" and not request.plain:  # IMDB keeps its unlabelled reviews here.
                note_unread(where, [class_folder], notes)
                continue
            paths = list(_walk(class_folder))
            texts = [path for path in paths if not path.name.lower().endswith(_NOT_TEXT)]
            note_unread(
                printable(class_folder), [path for path in paths if path.name.lower().endswith(_NOT_TEXT)], notes
            )
            if not texts:
                notes.append(f"{printable(class_folder)}: holds no texts, so it is not a class.")
            for path in texts:
                origin = Origin(path, request)
                number += 1
                yield number, {"text": _document(origin), "label": class_folder.name, "file": str(path)}
                guessed += bool(origin.notes)
        if guessed:
            notes.append(
                f"{where}: guessed the encoding of {count(guessed, 'file')} not in UTF-8. --data.encoding sets it."
            )

    return Table(where, rows(), ["text", "label"], fixed=True, unit="file", split=split, notes=notes)


def _walk(folder: Entry) -> Iterator[Entry]:
    for entry in entries_of(folder):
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
