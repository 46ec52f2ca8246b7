"""Which format a file is in, judged by its content before its name; and the formats that are one example a line."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from lightning_text.errors import UserError
from lightning_text.readers.archives import is_zip
from lightning_text.readers.binary import parquet_table, sheet_tables
from lightning_text.readers.delimited import Layout, delimited_table, sniff
from lightning_text.readers.jsonfiles import json_tables
from lightning_text.readers.names import position
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import Record, Request, Table, count
from lightning_text.readers.yamlfiles import yaml_tables
from lightning_text.store.migrations import applies

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*JSON_SUFFIXES, *DELIMITED_SUFFIXES, *SHEET_SUFFIXES, ".parquet")
_FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")
_WORKBOOK_PART = re.compile(rb"\[Content_Types]|_rels/|docProps/|xl/|customXml/|mimetype")


def is_archive(origin: Origin) -> bool:
    """A workbook is a zip too, and is known by the name of its first part."""
    if is_zip(origin.head):
        workbook = origin.path.name.lower().endswith(SHEET_SUFFIXES) or _WORKBOOK_PART.match(origin.head, 30)
        return not workbook
    return origin.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in origin.head[:257]


def open_tables(origin: Origin, request: Request) -> list[Table]:
    """A file's rows: one table, or one for each split that a workbook or JSON object names."""
    if origin.head.startswith(b"PAR1") and (origin.suffix == ".parquet" or origin.head[4:5] == b"\x15"):
        return [parquet_table(origin)]
    if origin.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return sheet_tables(origin, request)
    start = list(islice((piece for piece in origin.pieces(1 << 16, preview=True) if piece.strip()), 20))
    if origin.suffix in JSON_SUFFIXES or _looks_like_json("".join(start)):
        return json_tables(origin, request)
    if origin.suffix in (".yml", ".yaml") and applies("lists of examples", request.version):
        return yaml_tables(origin, request)
    if _looks_like_fasttext(start, origin.suffix):
        return [Table(origin.where, _fasttext_rows(origin), ["text", "label"], fixed=True, notes=origin.notes)]
    layout = sniff(origin, request)
    if request.plain and _is_plain(origin, layout, request):
        names = ["text", "text_pair"] if request.pairs else ["text"]
        return [Table(origin.where, _plain_rows(origin, request.pairs), names, fixed=True, notes=origin.notes)]
    return [delimited_table(origin, layout, request)]


def _looks_like_json(start: str) -> bool:
    if re.match(r'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*+"\s*:', start):
        return True
    try:
        value = json.loads(start) if start.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return False
    return bool(value) and all(isinstance(item, str) for item in value or ())


def _looks_like_fasttext(start: list[str], suffix: str) -> bool:
    if start and start[0].lstrip().startswith("__label__"):
        return suffix != ".csv" or not re.match(r"\s*__label__[^\s,]*,\S", start[0])
    return suffix not in DELIMITED_SUFFIXES and 2 * sum(bool(_FASTTEXT.search(line)) for line in start) > len(start)


def _is_plain(origin: Origin, layout: Layout, request: Request) -> bool:
    """Whether lines are texts. Prose has commas too, so a file not named as a table needs a convincing header."""
    if request.asked:
        return False
    width, tabs = len(layout.first), layout.separator == "\t"
    if not layout.start.headed:
        roles = ("text", "pair") if request.pairs else ("text",)
        hinted = [position(request.hints.get(role, "")) for role in roles]
        if tabs and layout.regular == 1 and all(column is not None and column < width for column in hinted):
            return False
        return origin.suffix not in DELIMITED_SUFFIXES or (request.pairs and tabs and width == 2)
    if origin.suffix in DELIMITED_SUFFIXES:
        return False
    if width > 1 and layout.start.score > 1 and layout.regular > (0.99 if layout.start.row else 0.5):
        return False
    first = next((line for line in origin.lines(preview=True) if line.strip()), "")
    return width == 1 or layout.start.row > 0 or layout.regular < 0.9 or f"{layout.separator} " in first


def _fasttext_rows(origin: Origin) -> Iterator[Record]:
    blanks = 0
    for number, line in enumerate(origin.lines(), 1):
        if line.strip():
            labels = [label for found in _FASTTEXT.findall(line) if (label := found.rstrip(","))]
            yield number, {"text": _FASTTEXT.sub("", line).strip(), "label": labels}
        else:
            blanks += 1
    if blanks:
        origin.notes.append(f"{origin.where}: skipped {count(blanks, 'blank row')}.")


def _plain_rows(origin: Origin, pairs: bool) -> Iterator[Record]:
    for number, line in enumerate(origin.lines(), 1):
        text = line.removesuffix("\n")
        if not pairs:
            yield number, {"text": text}
            continue
        cells = text.split("\t") if text.strip() else ["", ""]
        if len(cells) < 2 or any(cell.strip() for cell in cells[2:]):
            raise UserError(
                f"{origin.where}, line {number}: this model reads pairs, but the line has "
                f"{count(len(cells) - 1, 'tab')}. Put one tab between the two texts, add a header, "
                "or set --data.text_column and --data.pair_column."
            )
        yield number, {"text": cells[0], "text_pair": cells[1]}
