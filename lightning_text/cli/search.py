"""`lt-run index` and `lt-run search`: encode a collection of answers once, then find the best ones for a question."""

import logging
import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from lightning_text.cli.arguments import CommandParser, boolean, columns
from lightning_text.cli.inputs import output_path, positive

if TYPE_CHECKING:
    from lightning_text.readers.inputs import InputRow
    from lightning_text.runtime.answer_ranks import Predicted
    from lightning_text.runtime.index import Index

log = logging.getLogger(__name__)
_READING = ("text_column", "encoding", "max_unpacked_gb")


def _add_reading_options(parser: CommandParser, what: str) -> None:
    add = parser.add_argument
    meaning = f"name or position (from 0) of the {what}' column, or [a,b] to join several"
    add("--data.text_column", dest="text_column", type=columns, metavar="C", help=meaning)
    add("--data.encoding", dest="encoding", metavar="E", help="the file's encoding, if it is not found by itself")
    meaning = "what a compressed file may unpack to, if the usual limit is too low"
    add("--data.max_unpacked_gb", dest="max_unpacked_gb", type=float, metavar="GB", help=meaning)


def index(argv: list[str]) -> None:
    parser = CommandParser("index", "Encode a collection of answers, so that `search` and `serve` can look through it.")
    add = parser.add_argument
    meaning = "a model that searches, such as retriever or bm25; or an index, to keep its models"
    add("--ckpt_path", required=True, metavar="RUN|BUNDLE", help=meaning)
    add("--input", required=True, metavar="FILE", help="a file or folder with an answer on each row, or -")
    add("--output", required=True, metavar="INDEX", help="a new folder, or an index to bring up to date")
    add("--reranker", metavar="RUN|BUNDLE", help="a model of pairs, which reorders the 20 best answers")
    _add_reading_options(parser, "answers")
    meaning = "import a model class of another package that the run names"
    add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)
    options = parser.parse_args(argv)
    if not (options.input and options.output):
        parser.error("--input and --output must not be empty")

    from lightning_text.inference import indexing
    from lightning_text.readers.table import count

    settings = {name: getattr(options, name) for name in (*_READING, "trust")}
    done = indexing.index(options.ckpt_path, options.input, options.output, options.reranker, **settings)
    sizes = f"{count(done.answers, 'answer')} in {count(done.passages, 'passage')}"
    print(f"Wrote {options.output}: {sizes}, of which {done.encoded:,} had to be encoded.")


def search(argv: list[str]) -> None:
    parser = CommandParser("search", "Print a JSON line for each question, with the best answers of an index.")
    add, source = parser.add_argument, parser.add_mutually_exclusive_group(required=True).add_argument
    add("--ckpt_path", required=True, metavar="INDEX", help="a folder that `lt-run index` wrote")
    source("--text", action="append", metavar="Q", help="a question; repeat it for several")
    source("--input", metavar="FILE", help="questions in any format that fit reads, plain lines, or -")
    add("--top_k", type=positive, default=10, metavar="K", help="the most answers for each question (default 10)")
    add("--output", metavar="FILE", help="a .jsonl file; by default, stdout")
    _add_reading_options(parser, "questions")
    options = parser.parse_args(argv)
    reading = {name: getattr(options, name) for name in _READING}
    if options.text and not all(map(str.strip, options.text)):
        parser.error("--text is empty; give a question")
    if options.text and any(value is not None for value in reading.values()):
        parser.error("The --data options go with --input, not --text")
    if options.input == "":
        parser.error("--input is empty; give a file, a folder or -")
    path = output_path(options, (".jsonl", ".ndjson"))

    from lightning_text.readers.inputs import InputRow, read_inputs
    from lightning_text.readers.table import count
    from lightning_text.runtime import output
    from lightning_text.runtime.index import load_index

    opened = load_index(options.ckpt_path)
    if options.text:
        rows = (InputRow(text, None, None, {"text": text}, line) for line, text in enumerate(options.text, 1))
        chunks = _answered(opened, rows, options.top_k)
    else:
        hints = {role: name for role, name in opened.schema.columns.items() if role.startswith("text")}
        read = read_inputs(options.input, pairs=False, hints=hints, on_note=log.info, **reading)
        chunks = _answered(opened, read, options.top_k)
    if path is None:
        output.write_json_lines(chunks, sys.stdout)
    else:
        log.info("Wrote %s to %s.", count(output.write_file(chunks, path), "row"), path)


def _answered(opened: "Index", rows: "Iterator[InputRow]", top_k: int) -> "Iterator[Predicted]":
    """A row with no question gets no results, so that the output still has a line for each row."""
    empty = 0
    while chunk := list(islice(rows, opened.batch_size)):
        questions = [row.text for row in chunk if row.text.strip()]
        found = iter(opened.search(questions, top_k))
        empty += len(chunk) - len(questions)
        yield [(row, {"results": next(found) if row.text.strip() else []}) for row in chunk]
    if empty:
        log.warning("Rows with no question, and so no results: %s.", f"{empty:,}")
