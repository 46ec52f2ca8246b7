"""Compressed files and archives: recognised by their content, read in place, and limited in what they unpack to."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from lightning_text.errors import UserError

# Real text shrinks about 3 to 10 times, so by default a corpus of any size passes.
MAX_RATIO, ALWAYS_ALLOWED_GB = 100, 0.5
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile)
ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_COMPRESSION = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9]1AY", "xz": rb"\xfd7zXZ"}


class Member(NamedTuple):
    """A file in an archive. The archive is closed once no `Member` of it is left."""

    size: int
    open: Callable[[], Any]


def decompressed(file: IO[bytes], start: bytes) -> IO[bytes]:
    """The content of a file whose first 8 bytes are `start`: the file itself if it is not compressed."""
    for name, magic in _COMPRESSION.items():
        if re.match(magic, start):
            from fsspec.compression import compr

            return compr[name](file, mode="rb")
    return file


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def members(file: IO[bytes]) -> dict[str, Member]:
    """The files in a zip or tar archive, by path. They are only ever read, so a path cannot do harm."""
    start = file.read(4)
    file.seek(0)
    if is_zip(start):
        import fsspec

        try:
            zipped = fsspec.filesystem("zip", fo=file)
            found = zipped.find("", detail=True)
        except (IndexError, NotImplementedError, UnicodeError) as error:  # From a damaged list of files
            raise zipfile.BadZipFile(error) from error
        return {name: Member(facts["size"], partial(zipped.open, name)) for name, facts in found.items()}
    # fsspec searches all of a tar for each file it opens, and a corpus may have 100,000.
    tarred = tarfile.open(fileobj=file)  # noqa: SIM115
    return {item.name: Member(item.size, partial(tarred.extractfile, item)) for item in tarred if item.isfile()}


def check_unpacked(where: str, unpacked: int, packed: int, max_gb: float | None) -> None:
    if max_gb is not None and not max_gb > 0:
        raise UserError(f"--data.max_unpacked_gb must be above 0, not {max_gb:g}.")
    limit = max_gb or max(ALWAYS_ALLOWED_GB, MAX_RATIO * packed / 1e9)
    if unpacked > limit * 1e9:
        rule = "" if max_gb else f" ({MAX_RATIO} times the file's size, and at least {ALWAYS_ALLOWED_GB} GB)"
        raise UserError(
            f"{where}: this unpacks to more than the limit of {limit:.3g} GB{rule}. "
            "If the data really is that large, raise the limit with --data.max_unpacked_gb."
        )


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
