"""`lt-run explain`: highlighted text in the terminal, or one HTML page."""

import logging
from itertools import islice

from lightning_text.cli.inputs import Parser, input_rows, open_run, output_path, positive
from lightning_text.errors import UserError
from lightning_text.store.files import write_text

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = Parser("explain", "Show how a run read a text: its attention or other own view, or gradient attribution.")
    parser.add_argument("--output", metavar="PAGE", help="a .html file; by default, highlighted text in the terminal")
    parser.add_argument("--limit", type=positive, default=50, metavar="N", help="explain the first N rows (default 50)")
    options = parser.options(argv)
    path = output_path(options, (".html", ".htm"))

    from rich.console import Console
    from rich.text import Text

    from lightning_text.inference.page import page
    from lightning_text.inference.terminal import highlighted
    from lightning_text.readers.table import count

    predictor, console = open_run(options), Console(highlight=False)
    rows, cards, number = input_rows(options, predictor), [], 0
    for number, row in enumerate(islice(rows, options.limit), 1):
        card = predictor.explain_one(row.text, row.pair).card(f"Row {number}" if options.input else "")
        if path is not None:
            cards.append(card)
            continue
        text = Text("\n" * (number > 1)) + highlighted(card)
        text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(text, soft_wrap=True)
    if not number:
        raise UserError(f"{options.input} has no rows to explain.")
    notes = []
    if next(rows, None) is not None:
        notes.append(f"Explained only the first {count(number, 'row')}. Raise --limit for more.")
        log.warning(notes[0])
    if path is not None:
        write_text(path.resolve(), page(predictor.name, cards, notes))
        log.info("Wrote %s to %s.", count(number, "explanation"), path)
