"""A file or a pipe, compressed or not, as bytes or as lines of text."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from lightning_text.errors import UserError
from lightning_text.readers import archives
from lightning_text.readers.archives import Entry, Packed, bare_name
from lightning_text.readers.table import MAX_RECORD_CHARS, Request, too_long
from lightning_text.safe_text import printable
from lightning_text.store.migrations import applies

HEAD_BYTES = 1 << 18
# What Windows and spreadsheets save. DOS, Mac and mainframe code pages would fit almost any short text.
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1", "koi8-r", "cp874"),
    *("gb18030", "big5", "cp932", "cp949", "euc-jp", *(f"cp125{n}" for n in range(9))),
)
_OTHER_PACKING = re.compile(rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")

# Marks bytes that do not decode, so that the error can name their line. Unlike "surrogateescape", it takes any byte.
codecs.register_error("lightning_text.mark", lambda error: ("\udcff", error.end))


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Turn the ways that reading a file can fail into messages."""
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(f"{where}: no such file or folder. Check the path.") from error
    except archives.DAMAGE as error:
        raise UserError(f"{where}: the compressed file is damaged or cut short. Copy or make it again.") from error
    except OSError as error:
        raise UserError(f"{where}: cannot be read ({error.strerror or error}). Check the path and file.") from error


class _Stream(io.RawIOBase):
    """Bytes already taken from a stream, then the rest of it. `check` is told the total as it grows."""

    def __init__(self, head: bytes, rest: Any, check: Callable[[int], None] | None = None) -> None:
        self.head, self.rest, self.check, self.total = io.BytesIO(head), rest, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self.head.readinto(buffer) or self.rest.readinto1(buffer)
        self.total += size
        if self.check:
            self.check(self.total)
        return size


class Origin:
    """A pipe can be read only once, so a `preview` of it is just its head; that of a file is the whole file."""

    def __init__(self, path: str | Entry, request: Request) -> None:
        self.path = path if isinstance(path, Packed) else Path(path).expanduser()
        self.where = "standard input" if path == "-" else printable(path)
        self.suffix = bare_name(self.path).suffix.lower()
        self.notes: list[str] = []
        self._request = request
        self._pipe: Any = None
        self._compressed = False
        with reading(self.where):
            if path == "-" or not self.path.is_file():
                stream = _stdin() if path == "-" else self.path.open("rb")
                start = stream.read(8)
                self._piped = _Stream(start, stream)
                self._pipe = self._unpacked(io.BufferedReader(self._piped), start)
                self.head: bytes = self._pipe.read(HEAD_BYTES)
            else:
                with self.binary() as file:
                    self.head = file.read(HEAD_BYTES)
                    while self._compressed and file.read(HEAD_BYTES):
                        pass  # Unpacking is far quicker than parsing, so meet the limit first.
        if _OTHER_PACKING.match(self.head):
            raise UserError(f"{self.where}: 7z, rar, zstd and lz4 are not read. Unpack it, or use zip, tar or gzip.")

    @property
    def packed_size(self) -> int:
        """The size of the user's own file, or of as much as has come down the pipe."""
        if self._pipe is not None:
            return self._piped.total
        return self.path.archive_size if isinstance(self.path, Packed) else self.path.stat().st_size

    def check_unpacked(self, size: int) -> None:
        archives.check_unpacked(self.where, size, self.packed_size, self._request.max_unpacked_gb)

    def _unpacked(self, file: IO[bytes], start: bytes) -> IO[bytes]:
        content = archives.decompressed(file, start)
        self._compressed = content is not file
        return io.BufferedReader(_Stream(b"", content, self.check_unpacked), HEAD_BYTES) if self._compressed else file

    @contextmanager
    def binary(self, preview: bool = False) -> Iterator[IO[bytes]]:
        with reading(self.where), ExitStack() as stack:
            if self._pipe is None:
                file: Any = stack.enter_context(self._open())
                yield self._unpacked(file, file.peek(8))
            elif not preview:
                yield io.BufferedReader(_Stream(self.head, self._pipe))
            elif len(self.head) < HEAD_BYTES:
                yield io.BytesIO(self.head)
            else:
                yield io.BytesIO(self.head[: self.head.rfind(b"\n") + 1] or self.head.rstrip(bytes(range(128, 256))))

    def _open(self) -> IO[bytes]:
        try:
            return self.path.open("rb")
        except RuntimeError as error:  # zipfile's error for both.
            raise UserError(
                f"{self.where}: this has a password or an unusual compression. Unpack the archive, and give the folder."
            ) from error

    def seekable(self) -> IO[bytes]:
        """For formats that keep their index at the end. The caller closes it."""
        with self.binary() as file:
            on_disk = self._pipe is None and isinstance(self.path, Path) and not self._compressed
            return self._open() if on_disk else io.BytesIO(file.read())

    @cached_property
    def encoding(self) -> str:
        if self._request.encoding:
            return _checked(self._request.encoding)
        wide = self.head.count(0) > max(1, len(self.head) // 100)  # UTF-16, UTF-32, or not text
        if not wide and self._is_utf8():
            return "utf-8"
        import chardet

        wide |= self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        sample = self.head if wide else self._lines_not_utf8()
        found = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True, compat_names=False)
        guessed = found["encoding"]
        # One or two accented words fit any Latin code page, and then the commonest is the best guess.
        sure = found["confidence"] >= 0.05 and applies("any code page", self._request.version)
        if not (wide or sure) and _looks_western(sample):
            guessed = "latin-1" if "\ufffd" in sample.decode("cp1252", "replace") else "cp1252"
        if guessed is None:
            raise UserError(
                f"{self.where}: this is not a text file. Save the data as CSV, JSON Lines, Parquet or xlsx."
            )
        if not guessed.startswith("utf"):
            self.notes.append(f"{self.where}: not UTF-8, so read as {guessed}. If that is wrong, set --data.encoding.")
        return guessed

    def _lines_not_utf8(self) -> bytes:
        """The first such lines. A file that has as many lines of UTF-8 is refused: any one encoding would garble it."""
        sample, numbers, valid = bytearray(), list[int](), 0
        with self.binary(preview=True) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARS), b""), 1):
                if line.decode(errors="ignore").encode() == line:
                    valid += not line.isascii()
                    continue
                numbers.append(number)
                sample += line
                if len(sample) > HEAD_BYTES:
                    break
        # A short line of Chinese may be valid UTF-8 by chance. One with a few accents hardly ever is.
        if valid * (10 if _looks_western(sample) else 1) >= len(numbers):
            raise UserError(
                f"{self.where}, line {min(numbers, default=1)}: this line is not UTF-8, though others are, so the file "
                "mixes encodings. Retype the line's special characters, or set --data.encoding."
            )
        return bytes(sample)

    def _is_utf8(self) -> bool:
        decoder, unbroken = codecs.getincrementaldecoder("utf-8")(), 0
        with self.binary(preview=True) as file:
            try:
                # An endless line is refused as soon as it is read, so there is no need to see the end of it.
                while unbroken <= 4 * MAX_RECORD_CHARS and (block := file.read(HEAD_BYTES)):
                    decoder.decode(block)
                    unbroken = 0 if b"\n" in block else unbroken + len(block)
                decoder.decode(b"", final=unbroken <= 4 * MAX_RECORD_CHARS)
            except UnicodeDecodeError:
                return False
        return True

    def pieces(self, size: int, preview: bool = False) -> Iterator[str]:
        """Lines ending in "\\n", with any longer than `size` cut into pieces. Only CR and LF end a line."""
        encoding, number = self.encoding, 1
        with self.binary(preview) as file:
            # The end of a pipe's preview may be half a character.
            errors = "replace" if preview and self._pipe else "lightning_text.mark"
            text = io.TextIOWrapper(file, encoding, errors)
            try:
                while piece := text.readline(size):
                    if not piece.isascii():
                        if "\udcff" in piece:
                            raise UnicodeError
                        piece = piece.lstrip("\ufeff")  # Files joined end to end have one at each join.
                    number += piece.endswith("\n")
                    yield piece
            except UnicodeError as error:
                raise UserError(
                    f"{self.where}, line {number}: this is not valid {encoding}. "
                    "Save the file as UTF-8, or set --data.encoding to its real encoding."
                ) from error

    def lines(self, preview: bool = False) -> Iterator[str]:
        for number, line in enumerate(self.pieces(MAX_RECORD_CHARS + 2, preview), 1):
            if len(line) > MAX_RECORD_CHARS:
                raise too_long(f"{self.where}, line {number}", "line", MAX_RECORD_CHARS)
            yield line


def _checked(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise UserError(
            f"--data.encoding {encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or gb18030."
        ) from error
    return encoding


def _stdin() -> Any:
    return getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())


def _looks_western(data: bytes | bytearray) -> bool:
    """Whether the bytes beyond ASCII come a few at a time, as accents and curly quotes do."""
    runs = re.findall(rb"[\x80-\xff]+", data)
    usual = (run for run in runs if re.fullmatch(rb".|[\x80-\xa0\xab\xbb\xc0-\xff]{2,3}|[\xa1\xbf].", run))
    return sum(map(len, usual)) >= 0.7 * sum(map(len, runs))
