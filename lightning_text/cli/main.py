"""The `lt-run` entry point. It imports a command's module only when that command runs."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches

from lightning_text import __version__
from lightning_text.cli.stdout import checked_stdout
from lightning_text.errors import UserError, require_installed
from lightning_text.safe_text import printable

# Name: (module in this package, function, summary)
COMMANDS = {
    "fit": ("train", "fit", "Train a model, or resume a run"),
    "auto": ("auto", "main", "Find, calibrate and export the best model that a time budget allows"),
    "validate": ("train", "validate", "Score a run on its validation split"),
    "test": ("train", "test", "Score a run on its test split, or on other labelled data"),
    "predict": ("predict", "main", "Label new text"),
    "explain": ("explain", "main", "Show which words drove a prediction"),
    "review": ("review", "main", "Show a classifier's mistakes and its suspect training labels"),
    "suggest": ("suggest", "main", "Choose the rows that are most worth labelling next"),
    "calibrate": ("calibrate", "main", "Fit a classifier's probabilities, and let it decline to answer"),
    "export": ("export", "main", "Write a bundle that predicts without torch"),
    "index": ("search", "index", "Encode a collection of answers, to search among them"),
    "search": ("search", "search", "Find the best answers of an index for a question"),
    "serve": ("serve", "main", "Answer HTTP requests with a run, a bundle or an index"),
    "inspect": ("inspect", "main", "Show what is in a dataset"),
    "list": ("listing", "main", "List the models, the datasets or your runs"),
    "sweep": ("sweep", "main", "Search hyperparameters with Optuna"),
    "benchmark": ("benchmark", "main", "Run models x datasets x seeds and compare them"),
    "leaderboard": ("leaderboard", "main", "Compare finished runs"),
    "compare": ("compare", "main", "Score runs and bundles on the same labelled rows, and gate a release"),
    "doctor": ("doctor", "main", "Show this machine's set-up, and train a few steps on each device"),
}
WITHOUT_TORCH = ("predict", "index", "search", "serve")  # The commands of packaging/runtime


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + _printable(record.getMessage())


def _printable(message: str) -> str:
    """Messages quote users' text, which must not steer the terminal."""
    return "\n".join(map(printable, message.split("\n")))


def usage() -> str:
    commands = "\n".join(f"  {name:<12} {summary}" for name, (_, _, summary) in COMMANDS.items())
    return (
        f"usage: lt-run COMMAND [options]\n\nTrain and compare text models.\n\ncommands:\n{commands}\n\n"
        "Start with `lt-run fit --config configs/han.yaml`. `lt-run COMMAND --help` lists a command's options."
    )


def main(argv: Sequence[str] | None = None) -> int:
    name, *rest = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    logger, handler = logging.getLogger("lightning_text"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PlainFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # By default idle OpenMP threads spin, which slows training several times over on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if "" not in sys.path:
        sys.path.append("")  # A user's own class_path may name a file in the current folder.
    try:
        with checked_stdout():
            _run(name, rest)
    except UserError as error:
        print(f"lt-run: error: {_printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 141
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    return 0


def _run(name: str, argv: list[str]) -> None:
    if name in ("-h", "--help", "--version"):
        print(__version__ if name == "--version" else usage())
        return
    if name not in COMMANDS:
        choices = get_close_matches(name, COMMANDS) or COMMANDS
        raise UserError(f"There is no command '{name}'. Try: {', '.join(choices)}.")
    if name not in WITHOUT_TORCH:
        require_installed("torch", f"`lt-run {name}`")
    module, function, _ = COMMANDS[name]
    if module == "train":
        from lightning_text.cli.misspelt import refuse_misspelt

        refuse_misspelt(name, argv)
    getattr(importlib.import_module(f"{__package__}.{module}"), function)(argv)
