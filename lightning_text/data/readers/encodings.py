"""Which encoding some bytes are in. UTF-8, UTF-16/32, cp1252 and GB18030 are told apart; the rest must be named."""

import codecs
import re
from collections.abc import Iterable

from lightning_text.errors import UserError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_GB_CHARACTER = re.compile(rb"[\x81-\xfe][0-9][\x81-\xfe][0-9]|[\x81-\xfe].", re.DOTALL)
_EVIDENCE_BYTES = 200_000


def checked(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise UserError(
            f"--data.encoding {encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or gb18030."
        ) from error
    return encoding


def declared(head: bytes, where: str) -> str | None:
    """The encoding shown by a byte-order mark, or by the zero bytes of UTF-16."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    head = head[:8192]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(1, len(head) // 100):
        if min(even, odd) * 4 < max(even, odd):
            return "utf-16-le" if odd > even else "utf-16-be"
        raise UserError(f"{where}: this is not a text file. Save the data as CSV, JSON Lines, Parquet or xlsx.")
    return None


def decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def guess(lines: Iterable[bytes], where: str) -> str:
    """The encoding of lines that are not all UTF-8."""
    evidence, first, valid, invalid = bytearray(), 0, 0, 0
    for number, line in enumerate(lines, 1):
        if line.isascii():
            continue
        if decodes(line, "utf-8"):
            valid += 1
            continue
        first, invalid = first or number, invalid + 1
        evidence += line
        if len(evidence) > _EVIDENCE_BYTES:
            break
    data = bytes(evidence)
    if valid < invalid and _looks_chinese(data) and not _korean_or_japanese(data):
        return "gb18030"
    if valid >= invalid or (valid * 10 > invalid and _looks_western(data)):
        raise UserError(
            f"{where}, line {first}: this line is not UTF-8, though others are, so the file mixes encodings. "
            "Retype the line's special characters, or set --data.encoding."
        )
    if _looks_western(data):
        return "cp1252" if decodes(data, "cp1252") else "latin-1"
    likely = _statistical(data)
    if likely == "gb18030":
        return likely
    raise UserError(
        f"{where}, line {first}: this is not UTF-8, and its encoding is unclear. Save the file as UTF-8, "
        f"or set --data.encoding{f' (it may be {likely})' if likely else ''}."
    )


def _looks_chinese(data: bytes) -> bool:
    """Valid GB18030 made mostly of everyday characters. Accented Latin can be valid too, but gives rare ones."""
    if not decodes(data, "gb18030"):
        return False
    characters = _GB_CHARACTER.findall(data[:_EVIDENCE_BYTES])
    usual = sum(len(c) == 4 or (0xA1 <= c[0] <= 0xD7 and c[1] >= 0xA1) for c in characters)
    return usual > 0.55 * len(characters)


def _looks_western(data: bytes) -> bool:
    """Accents and curly quotes come a few at a time among ASCII letters; other scripts come in long runs."""
    runs = re.findall(rb"[\x80-\xff]+", data[:_EVIDENCE_BYTES])
    usual = (run for run in runs if re.fullmatch(rb".|[\x80-\xa0\xab\xbb\xc0-\xff]{2,3}|[\xa1\xbf].", run))
    return sum(map(len, usual)) >= 0.7 * sum(map(len, runs))


def _korean_or_japanese(data: bytes) -> bool:
    """EUC text is valid GB18030. Korean uses only the first hanzi rows; Japanese is full of kana."""
    leads = [c[0] for c in _GB_CHARACTER.findall(data[:_EVIDENCE_BYTES]) if len(c) == 2 and c[0] > 0xA3]
    korean = len(leads) >= 20 and all(0xB0 <= lead <= 0xC8 for lead in leads)
    return korean or sum(lead in (0xA4, 0xA5) for lead in leads) > 0.3 * max(len(leads), 10)


def _statistical(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    return best.encoding if best else None
