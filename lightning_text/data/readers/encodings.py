"""Which encoding some bytes are in. charset-normalizer decides, except where it is known to misread."""

import codecs
import re
from collections.abc import Iterable

from lightning_text.errors import UserError

# What Windows and spreadsheets save. The library's DOS and Mac code pages fit almost any short text.
_USUAL = ["gb18030", "big5", "cp932", "cp949", "euc_jp", "cp874", "koi8_r", *(f"cp125{n}" for n in range(9))]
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
    from charset_normalizer.utils import identify_sig_or_bom

    if marked := identify_sig_or_bom(head)[0]:
        return codecs.lookup(marked).name
    even, odd = head[:8192:2].count(0), head[1:8192:2].count(0)
    if max(even, odd) <= max(1, len(head[:8192]) // 100):
        return None
    if min(even, odd) * 4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    raise UserError(f"{where}: this is not a text file. Save the data as CSV, JSON Lines, Parquet or xlsx.")


def guess(lines: Iterable[bytes], where: str) -> str:
    """The encoding of lines that are not all UTF-8."""
    from charset_normalizer import from_bytes

    evidence, numbers, valid = bytearray(), [], 0
    for number, line in enumerate(lines, 1):
        if line.decode(errors="ignore").encode() == line:
            valid += not line.isascii()
            continue
        numbers.append(number)
        evidence += line
        if len(evidence) > _EVIDENCE_BYTES:
            break
    western = _looks_western(evidence)
    if valid * (10 if western else 1) >= len(numbers):  # Any one encoding would garble some of the lines.
        raise UserError(
            f"{where}, line {min(numbers, default=1)}: this line is not UTF-8, though others are, so the file mixes "
            "encodings. Retype the line's special characters, or set --data.encoding."
        )
    if western:
        return "latin-1" if "\ufffd" in evidence.decode("cp1252", "replace") else "cp1252"
    matches = from_bytes(evidence, cp_isolation=_USUAL, threshold=0.35)
    if (best := matches.best()) is None:
        raise UserError(
            f"{where}, line {numbers[0]}: this is not UTF-8, and its encoding is unclear. "
            "Save the file as UTF-8, or set --data.encoding."
        )
    # A few Chinese characters fit several encodings equally well.
    return "gb18030" if any(match.encoding == "gb18030" and not best < match for match in matches) else best.encoding


def _looks_western(data: bytearray) -> bool:
    """Accents and curly quotes among ASCII letters. The library takes English and German in cp1252 for cp1250."""
    runs = re.findall(rb"[\x80-\xff]+", data[:_EVIDENCE_BYTES])
    usual = (run for run in runs if re.fullmatch(rb".|[\x80-\xa0\xab\xbb\xc0-\xff]{2,3}|[\xa1\xbf].", run))
    return sum(map(len, usual)) >= 0.7 * sum(map(len, runs))
