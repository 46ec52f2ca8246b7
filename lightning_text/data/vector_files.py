"""Parse word-vector files: GloVe, word2vec (text or binary) and fastText `.vec`, compressed or not."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import IO

import numpy as np

from lightning_text.errors import UserError
from lightning_text.readers.archives import DAMAGE, decompressed, is_zip, members

Block = tuple[list[str], np.ndarray]  # Some words, and their float32 rows.
_BLOCK = 4096
_FORMS = "Give a GloVe, word2vec or fastText .vec file."
_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"


def read_blocks(path: Path) -> Iterator[Block]:
    """The file's entries in order. The form is told from the content, not the name."""
    try:
        with path.open("rb") as raw:
            start = raw.peek(8)[:8]
            if start.startswith(_FASTTEXT_MODEL):
                raise UserError(f"{path} is a fastText .bin model. {_FORMS}")
            yield from _read_zip(path, raw) if is_zip(start) else _read(path, decompressed(raw, start))
    except (OSError, *DAMAGE) as error:
        raise UserError(f"Could not read {path}: {error}. Check the file, or fetch it again.") from error


def _read_zip(path: Path, archive: IO[bytes]) -> Iterator[Block]:
    found = [member for name, member in members(archive).items() if not Path(name).name.startswith(".")]
    if len(found) != 1:
        raise UserError(f"{path} is a zip archive of {len(found)} files. Unpack it, and give the one to use.")
    try:
        file = found[0].open()
    except RuntimeError as error:
        raise UserError(f"{path} has a password or an unusual compression. Unpack it first.") from error
    yield from _read(path, file)


def _read(path: Path, file: IO[bytes]) -> Iterator[Block]:
    first = file.readline().removeprefix(b"\xef\xbb\xbf")
    if not (header := re.fullmatch(rb"\s*(\d+)\s+([1-9]\d*)\s*", first)):
        fields, width = first.split()[1:], _numbers_at_end(first)
        if not width or (width < len(fields) and _is_number(fields[0])):
            raise UserError(f"{path}, line 1: expected a word and then numbers. {_FORMS}")
        head = [first, *islice(file, 20)]  # The first entry may itself end in a number.
        width = Counter(filter(None, map(_numbers_at_end, head))).most_common(1)[0][0]
        yield from _text(path, enumerate(chain(head, file), 1), width, None)
        return
    count, width = int(header[1]), int(header[2])
    values = file.read(4 * width + 1024).partition(b" ")[2]
    file.seek(0)
    file.readline()
    line = values.partition(b"\n")[0].split()
    if (len(line) == width and all(map(_is_number, line))) or not re.search(rb"[^\s -~]", values[: 4 * width]):
        yield from _text(path, enumerate(file, 2), width, count)
    else:
        yield from _binary(path, file, width, count)


def _numbers_at_end(line: bytes) -> int:
    fields = line.split()[1:]
    return next((n for n, field in enumerate(reversed(fields)) if not _is_number(field)), len(fields))


def _decimals(number: bytes) -> int:
    return len(number.partition(b".")[2])


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _decode(word: bytes) -> str:
    try:
        return word.decode()
    except UnicodeDecodeError:
        return word.decode("latin-1")


def _text(path: Path, lines: Iterator[tuple[int, bytes]], width: int, count: int | None) -> Iterator[Block]:
    seen = 0
    entries = ((number, *_split(path, number, line.rstrip(), width)) for number, line in lines if not line.isspace())
    while block := list(islice(entries, _BLOCK)):
        numbers, words, values = zip(*block)
        seen += len(block)
        matrix = _parse(values, width)
        if matrix is None:
            bad = next(number for number, row in zip(numbers, values) if _parse((row,), width) is None)
            raise UserError(f"{path}, line {bad}: expected {width} finite numbers after the word. Fix or remove it.")
        yield [_decode(word) for word in words], matrix
    if count is not None and seen < count:
        raise UserError(f"{path}, line 1 promises {count:,} words, but the file has {seen:,}. Fetch it again.")


def _split(path: Path, number: int, line: bytes, width: int) -> tuple[bytes, bytes]:
    if line.count(b" ") == width and b"  " not in line:
        word, _, values = line.partition(b" ")
        return word, values
    fields = line.split()
    word, extra = b" ".join(fields[:-width]), fields[1:-width]
    if (len(fields) <= width and not line[:1].isspace()) or (extra and not _is_phrase(extra, fields[-width:])):
        raise UserError(
            f"{path}, line {number}: expected a word and {width} numbers, found {len(fields) - 1}. Fix or remove it."
        )
    return word, b" ".join(fields[-width:])


def _is_phrase(extra: list[bytes], values: list[bytes]) -> bool:
    """Entries such as ". . ." and "route 66" have spaces. Surplus numbers written like the values are a fault."""
    return not all(map(_is_number, extra)) or max(map(_decimals, extra)) < median(map(_decimals, values))


def _parse(rows: tuple[bytes, ...], width: int) -> np.ndarray | None:
    try:
        matrix = np.loadtxt(rows, dtype=np.float32, comments=None, ndmin=2, encoding="latin-1")
    except ValueError:
        return None
    return matrix if matrix.shape == (len(rows), width) and np.isfinite(matrix).all() else None


def _binary(path: Path, file: IO[bytes], width: int, count: int) -> Iterator[Block]:
    buffer, start = b"", 0
    for first in range(0, count, _BLOCK):
        words, rows = [], []
        for entry in range(first, min(first + _BLOCK, count)):
            while (space := buffer.find(b" ", start)) < 0 or space + 1 + 4 * width > len(buffer):
                if not (more := file.read(1 << 20)):
                    raise UserError(f"{path} ends in entry {entry + 1:,} of {count:,}. Fetch it again.")
                buffer, start = buffer[start:] + more, 0
            words.append(_decode(buffer[start:space].lstrip(b"\n")))
            start = space + 1 + 4 * width
            rows.append(buffer[space + 1 : start])
        matrix = np.frombuffer(b"".join(rows), "<f4").reshape(-1, width)
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise UserError(f"{path}, entry {first + finite.argmin() + 1}: a value is not finite. Fetch it again.")
        yield words, matrix
