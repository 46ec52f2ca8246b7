"""What a folder or an archive holds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from lightning_text.errors import UserError
from lightning_text.readers.archives import Entry, Packed, members
from lightning_text.readers.names import natural
from lightning_text.readers.origin import Origin, reading
from lightning_text.readers.table import listing
from lightning_text.safe_text import printable

MAX_NESTING = 3
_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|(thumbs\.db|desktop\.ini)$", re.IGNORECASE)


def entries_of(folder: Entry) -> list[Entry]:
    with reading(printable(folder)):
        return sorted((e for e in folder.iterdir() if not _CLUTTER.match(e.name)), key=lambda e: natural(e.name))


def note_unread(where: str, entries: list[Entry], notes: list[str]) -> None:
    if entries:
        notes.append(f"{where}: did not read {listing(entry.name for entry in entries)}.")


@contextmanager
def opened_archive(origin: Origin) -> Iterator[Packed]:
    depth = origin.path.depth + 1 if isinstance(origin.path, Packed) else 1
    if depth > MAX_NESTING:
        raise UserError(f"{origin.where}: archives are nested more than {MAX_NESTING} deep. Unpack the outer ones.")
    with reading(origin.where), origin.seekable() as file:
        found = members(file)
        origin.check_unpacked(sum(member.size for member in found.values()))
        root = Packed(PurePath(origin.where), origin.packed_size, depth)
        for path, member in found.items():
            root.add(path, member)
        yield root
