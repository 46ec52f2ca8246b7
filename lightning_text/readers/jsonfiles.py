"""JSON and JSON Lines. An array or a run of values is streamed; an object that wraps the rows is read whole."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from lightning_text.errors import UserError
from lightning_text.readers.grid import grid_table
from lightning_text.readers.names import QUESTION, TEXT, key, kind, split_named
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import MAX_DEPTH, MAX_RECORD_CHARS, Record, Request, Table, count, listing
from lightning_text.safe_text import printable
from lightning_text.store.migrations import applies

Value = tuple[int, Any]  # Line number, value.
_PIECE = 1 << 16
_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_EXAMPLES = ("examples", "utterances", "patterns", "phrases", "trainingphrases", "samples")
# [friday](day), [friday]{"entity": "day"} and [friday][{"entity": "day"}] all say "friday".
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()\[]+\)|\{[^{}]+\}|\[\{[^\[\]]+\}\])")


class _Scanner:
    """Decodes one value after another from a window of the text."""

    def __init__(self, origin: Origin) -> None:
        self.where, self.pieces = origin.where, origin.pieces(_PIECE)
        self.text, self.index, self.line = "", 0, 1

    def _read_more(self) -> bool:
        parts = [self.text[self.index :]]
        wanted = max(len(parts[0]), 1)  # Doubling keeps a long value's cost linear.
        for piece in self.pieces:
            parts.append(piece)
            wanted -= len(piece)
            if wanted <= 0:
                break
        self.text, self.index = "".join(parts), 0
        return len(parts) > 1

    def advance(self, end: int) -> None:
        self.line += self.text.count("\n", self.index, end)
        self.index = end

    def next_char(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self.advance(_SPACE.match(self.text, self.index).end())  # type: ignore[union-attr]
            if self.index < len(self.text) or not self._read_more():
                return self.text[self.index : self.index + 1]

    def take(self, char: str) -> bool:
        found = self.next_char() == char
        self.index += found
        return found

    def skip_line(self) -> None:
        while (end := self.text.find("\n", self.index)) < 0:
            self.index = len(self.text)
            if not self._read_more():
                return
        self.advance(end)

    def error(self, problem: str, line: int | None = None) -> UserError:
        return UserError(f"{self.where}, line {line or self.line}: {problem}")

    def value(self) -> Value:
        self.next_char()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.index)
                break
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self.text) - error.pos < 16
                if cut_short and len(self.text) - self.index > MAX_RECORD_CHARS:
                    raise self.error(
                        f"one JSON value is longer than the limit of {MAX_RECORD_CHARS:,} characters. "
                        "Save the rows as JSON Lines, or as an array with nothing round it."
                    ) from error
                line = self.line + self.text.count("\n", self.index, error.pos)
                if not (cut_short and self._read_more()):
                    reached = f" on line {line}" if line > self.line else ""
                    problem = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise self.error(f"not valid JSON ({problem}{reached}). Correct or remove the row.") from error
            except RecursionError as error:
                raise self._too_deep() from error
            except ValueError as error:
                raise self.error("a number has too many digits. Put it in quotes.") from error
        if self.text.count("[", self.index, end) + self.text.count("{", self.index, end) > MAX_DEPTH:
            self._check_depth(value)
        if _ESCAPED_SURROGATE.search(self.text, self.index, end):  # Half an emoji cannot be written as UTF-8.
            value = _DECODER.decode(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        line = self.line
        self.advance(end)
        return line, value

    def _too_deep(self) -> UserError:
        return self.error(f"JSON is nested deeper than the limit of {MAX_DEPTH} levels. Flatten the row.")

    def _check_depth(self, value: Any) -> None:
        level = [value]
        for _ in range(MAX_DEPTH):
            inner = (item.values() if isinstance(item, dict) else item for item in level)
            level = [item for item in chain.from_iterable(inner) if isinstance(item, list | dict)]
        if level:
            raise self._too_deep()


def _values(origin: Origin, lines_are_arrays: bool) -> Iterator[Value]:
    scanner, asides = _Scanner(origin), 0
    while char := scanner.next_char():
        if char in "`#/":  # No JSON value starts so.
            asides += 1
            scanner.skip_line()
            continue
        if lines_are_arrays or not scanner.take("["):
            yield scanner.value()
            scanner.take(",")
            continue
        while not scanner.take("]"):
            yield scanner.value()
            if not scanner.take(",") and scanner.next_char() != "]":
                raise scanner.error("not valid JSON (expected ',' or ']'). Is the file cut short?")
    if asides:
        origin.notes.append(f"{origin.where}: skipped {count(asides, 'comment or code fence line')}.")


def json_tables(origin: Origin, request: Request) -> list[Table]:
    first = next((piece for piece in origin.pieces(_PIECE, preview=True) if piece.strip()), "")
    lines_are_arrays = origin.suffix != ".json" and bool(re.fullmatch(r'\s*\[\s*["\d].*\]\s*', first))
    return tables_of_values(origin, _values(origin, lines_are_arrays), request, "line")


def tables_of_values(origin: Origin, values: Iterator[Value], request: Request, unit: str) -> list[Table]:
    """The values are rows, or there is only one and it wraps them."""
    head = list(islice(values, 2))
    if len(head) == 1 and isinstance(head[0][1], dict) and (tables := _unwrap(origin, head[0][1], request)):
        return tables
    return [_table(origin.where, chain(head, values), request, origin.notes, unit)]


def _unwrap(origin: Origin, document: dict[str, Any], request: Request) -> list[Table]:
    """The rows inside a file's only object: under split names, under one key, or stored column by column."""

    def table(rows: Iterable[Any], where: str = origin.where) -> Table:
        return _table(where, enumerate(rows, 1), request, origin.notes, "record")

    cells = list(document.values())
    strings = [name for name, cell in document.items() if isinstance(cell, str)]
    texts = {*TEXT[0], *TEXT[1], *QUESTION, "premise", *map(key, [*request.asked, *request.hints.values()])}
    if any(key(name) in texts for name in strings):
        return []  # The object is itself the only row.
    lists = {name: cell for name, cell in document.items() if cell and isinstance(cell, list)}
    if "columns" in lists and "data" in lists and all(isinstance(row, list) for row in lists["data"]):
        return [table(dict(zip(map(str, lists["columns"]), row)) for row in lists["data"])]
    arrays = {name: rows for name, rows in lists.items() if isinstance(rows[0], dict | list)}
    splits = [name for name in arrays if split_named(name)]
    nested = {name: rows for name, rows in arrays.items() if isinstance(rows[0], dict)}
    if splits and (set(nested) <= set(splits) or "train" in map(split_named, splits)):
        if unused := [name for name in lists if name not in splits]:
            origin.notes.append(f"{origin.where}: did not use the lists {listing(unused)}.")
        return [
            replace(table(arrays[name], f"{origin.where} [{printable(name)}]"), split=split_named(name))
            for name in splits
        ]
    if len(lists) == 1 and not any(map(kind, lists)):
        nested = arrays
    nested = {name: rows for name, rows in nested.items() if examples_field(rows[0])} or nested
    if len(nested) > 1:
        raise UserError(f"{origin.where}: {listing(nested)} each hold rows. Save one of them as a file of its own.")
    if nested:
        return [table(next(iter(nested.values())))]
    if cells and len(lists) == len(cells):
        if len({len(cell) for cell in cells}) > 1:
            raise UserError(f"{origin.where}: the lists {listing(lists)} differ in length. Give each row every value.")
        return [table(dict(zip(document, row)) for row in zip(*cells))]
    if cells and all(isinstance(cell, dict) for cell in cells):  # pandas: by column, or by index.
        if not all(index.isdigit() for index in cells[0]):
            return [table(cells)]
        indexes = dict.fromkeys(index for cell in cells for index in cell)
        return [table({name: cell.get(index) for name, cell in document.items()} for index in indexes)]
    return []


def _table(where: str, values: Iterator[Value], request: Request, notes: list[str], unit: str) -> Table:
    head = list(islice(values, 1))
    shape = type(head[0][1]) if head else dict

    def checked() -> Iterator[Value]:
        for line, value in chain(head, values):
            if not isinstance(value, shape) or shape not in (dict, list, str):
                raise UserError(
                    f'{where}, {unit} {line}: this is not a row. Write each as {{"text": "...", "label": "..."}}.'
                )
            yield line, value

    if shape is list:
        return replace(grid_table(where, checked(), request, notes, unit), arrays=True)
    rows: Iterator[Record] = checked() if shape is dict else ((line, {"text": text}) for line, text in checked())
    if head and (field := examples_field(head[0][1])) and applies("lists of examples", request.version):
        rows = row_per_example(rows, field)
    return Table(where, rows, unit=unit, notes=notes)


def examples_field(record: Any) -> str | None:
    """The field with the examples, if this is such a record."""
    if not isinstance(record, dict) or any(kind(name) == "text" for name in record):
        return None
    return next((name for name, cell in record.items() if key(name) in _EXAMPLES and _listed(cell)), None)


def row_per_example(records: Iterable[Record], field: str) -> Iterator[Record]:
    for line, record in records:
        for example in _listed(record.get(field)) or [record.get(field)]:
            text = example.get("text") if isinstance(example, dict) else example
            text = _ENTITY.sub(r"\1", text) if isinstance(text, str) else text
            yield line, record | {field: text, "text": text}


def _listed(cell: Any) -> list[Any]:
    """A list, or a text with a dash before each line."""
    if isinstance(cell, str) and cell.lstrip().startswith("-"):
        return [line.strip().removeprefix("-") for line in cell.split("\n") if line.strip()]
    return cell if isinstance(cell, list) else []
