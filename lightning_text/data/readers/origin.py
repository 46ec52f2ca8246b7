"""A file or a pipe, compressed or not, as bytes or as lines of text."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from lightning_text.data.readers import encodings
from lightning_text.data.readers.table import MAX_RECORD_CHARS, too_long
from lightning_text.errors import UserError
from lightning_text.safe_text import printable

HEAD_BYTES = 1 << 18
_COMPRESSION: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}

# Marks bytes that do not decode, so that the error can name their line. Unlike "surrogateescape", it takes any byte.
codecs.register_error("lightning_text.mark", lambda error: ("\udcff", error.end))


def bare_name(path: Path) -> Path:
    """The file's name without a compression suffix."""
    return Path(path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.name)


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Turn the ways that reading a file can fail into messages."""
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(f"{where}: no such file or folder. Check the path.") from error
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise UserError(f"{where}: the compressed file is damaged or cut short. Copy or make it again.") from error
    except OSError as error:
        raise UserError(f"{where}: cannot be read ({error.strerror or error}). Check the path and file.") from error


class _Replay(io.RawIOBase):
    """The bytes already taken from a pipe, then the rest of it."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.head.readinto(buffer) or self.rest.readinto1(buffer)


class Origin:
    """A pipe can be read only once, so a `preview` of it is just its head; that of a file is the whole file."""

    def __init__(self, path: str | Path, encoding: str | None = None) -> None:
        self.path = Path(path).expanduser()
        self.where = "standard input" if path == "-" else printable(path)
        self.suffix = bare_name(self.path).suffix.lower()
        self.notes: list[str] = []
        self._encoding = encoding and encodings.checked(encoding)
        self._pipe: Any = None
        with reading(self.where):
            if path == "-" or not self.path.is_file():
                stream = _stdin() if path == "-" else self.path.open("rb")
                start = stream.read(8)
                self._pipe = _decompressed(io.BufferedReader(_Replay(start, stream)), start)
                self.head: bytes = self._pipe.read(HEAD_BYTES)
            else:
                with self.binary() as file:
                    self.head = file.read(HEAD_BYTES)

    @contextmanager
    def binary(self, preview: bool = False) -> Iterator[IO[bytes]]:
        with reading(self.where), ExitStack() as stack:
            if self._pipe is None:
                file = stack.enter_context(self.path.open("rb"))
                yield stack.enter_context(_decompressed(file, file.peek(8)))
            elif not preview:
                yield io.BufferedReader(_Replay(self.head, self._pipe))
            elif len(self.head) < HEAD_BYTES:
                yield io.BytesIO(self.head)
            else:
                yield io.BytesIO(self.head[: self.head.rfind(b"\n") + 1] or self.head.rstrip(bytes(range(128, 256))))

    def seekable(self) -> IO[bytes]:
        """For formats that keep their index at the end. The caller closes it."""
        with self.binary() as file:
            on_disk = self._pipe is None and isinstance(file, io.BufferedReader)
            return self.path.open("rb") if on_disk else io.BytesIO(file.read())

    @cached_property
    def encoding(self) -> str:
        if known := self._encoding or encodings.declared(self.head, self.where):
            return known
        if self._is_utf8():
            return "utf-8"
        with self.binary(preview=True) as file:
            guessed = encodings.guess(iter(lambda: file.readline(MAX_RECORD_CHARS), b""), self.where)
        self.notes.append(f"{self.where}: not UTF-8, so read as {guessed}. If that is wrong, set --data.encoding.")
        return guessed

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


def _stdin() -> Any:
    return getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())


def _decompressed(file: IO[bytes], start: bytes) -> IO[bytes]:
    return next((module.open(file) for magic, module in _COMPRESSION.items() if start.startswith(magic)), file)
