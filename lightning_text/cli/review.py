"""`lt-run review`: what to fix in a classifier and in its data."""

import argparse
import logging

from lightning_text.cli.arguments import CommandParser, boolean

log = logging.getLogger(__name__)


def run_parser(command: str, description: str) -> argparse.ArgumentParser:
    """The options of a command that opens a run together with its data."""
    parser = CommandParser(command, description)
    add = parser.add_argument
    add("--ckpt_path", required=True, metavar="RUN", help="a run folder or a checkpoint")
    add("--data.dataset", dest="dataset", metavar="PATH", help="where the run's data is now, if it has moved")
    add("--device", default="cpu", metavar="D", help="cpu (the default), cuda, cuda:N, or auto")
    meaning = "import a model class of another package that the run names"
    add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)
    return parser


def main(argv: list[str]) -> None:
    parser = run_parser("review", "Write a page about a classifier's mistakes, and a CSV of suspect training labels.")
    parser.add_argument("--output", metavar="DIR", help="the folder for both; by default, RUN/review")
    options = vars(parser.parse_args(argv))

    from lightning_text.inference.review import review
    from lightning_text.ops.kernels import tune_process
    from lightning_text.readers.table import count

    tune_process()
    reviewed = review(options.pop("ckpt_path"), **options)
    if reviewed.caution and reviewed.suspects:
        log.warning("%s", reviewed.caution)
    print(f"Wrote {reviewed.page}, and {reviewed.table} with {count(len(reviewed.suspects), 'suspect training row')}.")
