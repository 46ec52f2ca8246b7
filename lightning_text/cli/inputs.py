"""What `predict` and `explain` share: their options, the rows those name, and where output may go."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from lightning_text.cli.arguments import CommandParser, boolean, column, columns
from lightning_text.errors import UserError

if TYPE_CHECKING:
    from lightning_text.inference.predictor import Predictor
    from lightning_text.readers.inputs import InputRow
    from lightning_text.runtime.predictor import BasePredictor
    from lightning_text.text.features import Feature

_COLUMNS = {"text": "the text, or the first of a pair", "pair": "the second text", "group": "a QA question's id"}
_DATA_OPTIONS = (
    *(f"{role}_column" for role in _COLUMNS),
    "feature_columns",
    "encoding",
    "decimal_mark",
    "max_unpacked_gb",
)
log = logging.getLogger(__name__)


class Parser(CommandParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(command, description)
        add, source = self.add_argument, self.add_mutually_exclusive_group(required=True).add_argument
        add(
            "--ckpt_path",
            required=True,
            metavar="RUN",
            help=f"a run folder or a checkpoint{', or a bundle' * (command == 'predict')}",
        )
        source("--text", action="append", metavar="T", help="a text; repeat it for several")
        source("--input", metavar="FILE", help="a file or folder in any format that fit reads, plain lines, or -")
        add("--text_pair", action="append", metavar="U", help="the second text; repeat it for a question's candidates")
        for role, meaning in _COLUMNS.items():
            meaning = f"name or position (from 0) of {meaning}"
            kind = columns if role == "text" else column
            add(f"--data.{role}_column", dest=f"{role}_column", type=kind, metavar="C", help=meaning)
        meaning = "[a,b]: the model's feature columns, in its order, if the file has other names for them"
        add("--data.feature_columns", dest="feature_columns", type=columns, metavar="C", help=meaning)
        add("--feature", action="append", metavar="NAME=VALUE", help="with --text, a feature column's value")
        add("--data.encoding", dest="encoding", metavar="E", help="the file's encoding, if it is not found by itself")
        meaning = "the decimal mark in the file's feature columns, if it is not that of the training data"
        add("--data.decimal_mark", dest="decimal_mark", choices=(".", ","), metavar="MARK", help=meaning)
        meaning = "what a compressed file may unpack to, if the usual limit is too low"
        add("--data.max_unpacked_gb", dest="max_unpacked_gb", type=float, metavar="GB", help=meaning)
        add("--device", default="cpu", metavar="D", help="cpu (the default), cuda, cuda:N, or auto")
        meaning = "import a model class of another package that the run names"
        add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)

    def error(self, message: str) -> NoReturn:
        dash = message.startswith("argument --text") and "expected one" in message
        super().error(message + ". Give a text that starts with a dash as --text=-T" * dash)

    def options(self, argv: list[str]) -> argparse.Namespace:
        options = self.parse_args(argv)
        if options.text is None and options.text_pair:
            self.error("--text_pair goes with --text; for a file, use --data.pair_column")
        if options.text is None and options.feature:
            self.error("--feature goes with --text; a file has its features in columns")
        for name in _DATA_OPTIONS:
            if options.text and getattr(options, name) is not None:
                self.error(f"--data.{name} goes with --input, not --text")
        if options.text_pair and len(options.text) not in (1, len(options.text_pair)):
            self.error("Give one --text_pair for each --text, or one --text for all of them")
        if options.input == "":
            self.error("--input is empty; give a file, a folder or -")
        return options


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def output_path(options: argparse.Namespace, suffixes: Sequence[str]) -> Path | None:
    """Where `--output` says to write, or None for standard output."""
    if options.output in (None, "-"):
        return None
    path = Path(options.output).expanduser()
    with suppress(OSError):  # What cannot be examined cannot be written either, and is reported then.
        if path.exists() and not path.is_file():
            raise UserError(f"--output {path} is not a file. Name one, such as output{suffixes[0]}.")
        if path.exists() and options.input and _is_input(path, options.input):
            raise UserError(f"--output {path} would overwrite the input. Choose another name.")
    if path.suffix.lower() not in suffixes:
        raise UserError(f"--output {path}: the name must end in one of {', '.join(suffixes)}.")
    return path


def _is_input(path: Path, name: str) -> bool:
    if name == "-":
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    source = Path(name).expanduser()
    return source.samefile(path) or source.resolve() in path.resolve().parents


def open_run(options: argparse.Namespace, batch_size: int = 256) -> "Predictor":
    """For what a bundle cannot do."""
    from lightning_text.inference.predictor import load
    from lightning_text.ops.kernels import tune_process
    from lightning_text.runtime.bundle import is_bundle

    if is_bundle(options.ckpt_path):
        raise UserError(
            f"{options.ckpt_path} is a bundle, which only predicts. Name the run that it was exported from."
        )
    tune_process()
    return load(options.ckpt_path, trust=options.trust, device=options.device, batch_size=batch_size)


def _typed_texts(options: argparse.Namespace, features: Sequence["Feature"]) -> list[str]:
    """Each --text, with what --feature says."""
    from lightning_text.readers.cells import feature_cell
    from lightning_text.readers.inputs import with_features
    from lightning_text.readers.label_rules import label_name
    from lightning_text.readers.table import listing, quote

    cells, given = {feature.name: "" for feature in features}, set()
    marks = {feature.name: feature.decimal_mark for feature in features}
    for setting in options.feature or ():
        name, equals, value = setting.partition("=")
        if not equals or name not in cells:
            raise UserError(f"--feature {quote(setting)} is not NAME=VALUE for one of the model's: {listing(cells)}.")
        cells[name] = label_name(value) if marks[name] is None else feature_cell(value.strip(), marks[name])
        given.add(name)
    if absent := [name for name in cells if name not in given]:
        log.warning("The model also reads %s, which count as empty. --feature NAME=VALUE gives one.", listing(absent))
    return [with_features(text, cells.values(), features, "--feature") for text in options.text]


def input_rows(options: argparse.Namespace, predictor: "BasePredictor") -> Iterator["InputRow"]:
    from lightning_text.readers.inputs import InputRow, read_inputs

    schema, run = predictor.schema, options.ckpt_path
    if not schema.pairs and (options.text_pair or options.pair_column is not None):
        flag = "--text_pair" if options.text_pair else "--data.pair_column"
        raise UserError(f"{run} reads single texts, not pairs. Remove {flag}.")
    if options.input is not None:
        settings = {name: getattr(options, name) for name in _DATA_OPTIONS}
        settings |= {"features": schema.features, "version": schema.reads_files_as}
        return read_inputs(options.input, pairs=schema.pairs, hints=schema.columns, on_note=log.info, **settings)
    texts = _typed_texts(options, schema.features)
    if not schema.pairs:
        return (InputRow(text, None, None, {"text": text}, line) for line, text in enumerate(texts, 1))
    if not options.text_pair:
        raise UserError(f"{run} reads pairs of texts. Give the second with --text_pair.")
    texts *= len(options.text_pair) // len(texts)
    pairs = enumerate(zip(texts, options.text_pair), 1)
    return (InputRow(text, pair, None, {"text": text, "text_pair": pair}, line) for line, (text, pair) in pairs)
