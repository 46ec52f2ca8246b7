"""`lt-run leaderboard`: compare finished runs."""

import logging
from pathlib import Path

from lightning_text.cli.arguments import CommandParser
from lightning_text.experiments.leaderboard import Leaderboard, build_leaderboard, print_leaderboard, write_leaderboard
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    description = "Compare finished runs: a table here, and the same as HTML, Markdown, CSV and LaTeX."
    parser = CommandParser("leaderboard", description)
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders, or folders that hold them at any depth")
    add("--output", default="runs/leaderboard", metavar="DIR", help="where the files go (default %(default)s)")
    add("--metric", choices=METRIC_NAMES, help="rank by this on the datasets that have it")
    add("--title", default="Leaderboard", help="the page's heading")
    add("--pdf", action="store_true", help="also draw the plots as PDF files, for a paper")
    add("--wandb", action="store_true", help="also log a W&B summary run, and with a login a report")
    add("--wandb_project", metavar="NAME", help="default: WANDB_PROJECT, or lightning_text")
    args = parser.parse_args(argv)
    leaderboard, output = build_leaderboard(args.folders, args.metric, args.title), Path(args.output).expanduser()
    show(leaderboard, output, args.pdf)
    if args.wandb:
        from lightning_text.experiments.leaderboard.wandb_summary import log_to_wandb

        log_to_wandb(leaderboard, output, args.wandb_project)


def show(leaderboard: Leaderboard, output: Path, pdf: bool = False) -> None:
    page, *others = write_leaderboard(leaderboard, output, pdf)  # First, so that `| head` cannot cut it short
    print_leaderboard(leaderboard)
    log.info("\nThe page is %s, with %s beside it.", page, ", ".join(path.name for path in others))
