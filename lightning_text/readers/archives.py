"""A zip or tar archive as a folder, read in place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO

from lightning_text.readers.unpacking import Member

ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


@dataclass(eq=False)
class Packed:
    """A file or folder in an archive, with as much of `Path` as the readers use."""

    path: PurePath  # The archive's own path, then the path within it.
    archive_size: int  # Of the outermost archive, by which the limit on unpacked size is set.
    depth: int  # How many archives it is inside.
    member: Member | None = None
    children: dict[str, "Packed"] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    def is_file(self) -> bool:
        return self.member is not None

    def is_dir(self) -> bool:
        return self.member is None

    def is_symlink(self) -> bool:
        return False

    def iterdir(self) -> Iterable["Packed"]:
        return self.children.values()

    def open(self, mode: str) -> IO[bytes]:
        assert self.member is not None
        return self.member.open()

    def add(self, path: str, member: Member) -> None:
        entry = self
        for name in re.split(r"[/\\]", path):
            if name not in ("", ".", ".."):
                entry = entry.children.setdefault(name, Packed(entry.path / name, self.archive_size, self.depth))
        entry.member = member


Entry = Path | Packed


def bare_name(path: Entry) -> Path:
    """The file's name without the suffix of its compression or archive."""
    name = Path(ARCHIVE_NAME.sub("", path.name))
    return Path(name.stem) if name.suffix.lower() in (".gz", ".bz2", ".xz") else name
