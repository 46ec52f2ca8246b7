"""`lt-run compare`: score runs and bundles on the same labelled rows."""

import logging
import sys

from lightning_text.cli.arguments import CommandParser, boolean, columns
from lightning_text.experiments.comparison.options import COLUMN_OPTIONS, DATA_OPTIONS
from lightning_text.experiments.leaderboard import print_leaderboard
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = CommandParser("compare", "Compare runs and bundles on labelled rows that none of them was trained on.")
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN|BUNDLE", help="run folders, checkpoints or bundles")
    add("--data.dataset", dest="dataset", required=True, metavar="D", help="labelled data, or its test split")
    add("--output", default="runs/comparison", metavar="DIR", help="where the files go (default %(default)s)")
    add("--against", metavar="RUN|BUNDLE", help="the model that the others are set against (default: the first)")
    add("--max_drop", type=float, metavar="X", help="exit with 1 if a model is behind --against by more than this")
    add("--metric", choices=METRIC_NAMES, help="the score to go by (default: the one that the runs monitored)")
    meaning = "leave out this data's rows too, for a bundle with no record of its own; may be repeated"
    add("--trained_on", action="append", default=[], metavar="D", help=meaning)
    add("--pdf", action="store_true", help="also draw the plots as PDF files")
    add("--device", default="cpu", metavar="D", help="for runs: cpu (the default), cuda, cuda:N, or auto")
    meaning = "import a model class of another package that a run names"
    add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)
    for name in DATA_OPTIONS:
        add(
            f"--data.{name}", dest=name, type=columns if name in COLUMN_OPTIONS else str, metavar="X", help="as for fit"
        )
    options = {name: value for name, value in vars(parser.parse_intermixed_args(argv)).items() if value is not None}

    from lightning_text.experiments.comparison.api import compare
    from lightning_text.ops.kernels import tune_process

    tune_process()
    comparison = compare(**options)
    print_leaderboard(comparison.leaderboard)
    page, *others = comparison.files
    log.info("\nThe page is %s, with %s beside it.", page, ", ".join(path.name for path in others))
    if not comparison.passed:
        sys.exit(1)
