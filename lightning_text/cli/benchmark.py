"""`lt-run benchmark`: run a suite of models x datasets x seeds, and compare them."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from lightning_text.cli.arguments import CommandParser, fit_options
from lightning_text.cli.leaderboard import show
from lightning_text.errors import UserError
from lightning_text.experiments.executors import add_executor_arguments, executor_from
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.experiments.suite.spec import Layer, Suite, load_suite, parse_seeds
from lightning_text.safe_text import printable

log = logging.getLogger(__name__)


def _parser() -> argparse.ArgumentParser:
    parser = CommandParser(
        "benchmark",
        description="Train a suite's models on its datasets with several seeds, then build their leaderboard. "
        "Run the same command again to continue after a stop, and to retry failures.",
        epilog="--data.dataset my.csv runs the suite on your own data. Any other option of `lt-run fit` applies to "
        "all runs; --wandb false also turns off the W&B summary.",
    )
    add = parser.add_argument
    add("--config", "-c", required=True, action="append", metavar="FILE", help="a suite; then any `fit` configs")
    add("--run_dir", metavar="DIR", help="the suite's folder (default runs/<suite>, or runs/<suite>-<your data>)")
    add("--models", metavar="A,B", help="run only these of the suite's models, and the baselines")
    add("--seeds", type=int, metavar="N", help="run seeds 0 to N-1, in place of the suite's `seeds`")
    add("--trials", type=int, metavar="N", help="first tune each model on each dataset with this many trials")
    add("--metric", choices=METRIC_NAMES, help="rank by this on the datasets that have it")
    add("--bundles", choices=("true", "false"), help="whether to export and time a bundle for each row")
    add("--pdf", action="store_true", help="also draw the leaderboard's plots as PDF files, for a paper")
    add("--dry_run", action="store_true", help="check everything and list the runs, but train nothing")
    add_executor_arguments(parser)
    return parser


def main(argv: list[str]) -> None:
    args, rest = _parser().parse_known_args(argv)
    suite, typed = _suite(args), Layer(tuple(args.config[1:]), fit_options(rest, "benchmark"))
    with executor_from(args) as executor:
        from lightning_text.experiments.runner import Runner
        from lightning_text.experiments.suite.plan import Plan
        from lightning_text.experiments.suite.run import run_suite
        from lightning_text.experiments.suite.trainings import trainings
        from lightning_text.training.wandb_state import say_unless_online

        plan = Plan(suite, typed)
        folder = Path(args.run_dir or plan.default_folder).expanduser().absolute()
        for note in plan.notes:
            log.info("%s", note)
        if args.dry_run:
            for training in trainings(plan, folder):
                print(printable(f"{training}: {'finished' if training.finished else 'to run'}"))
            return
        if tracked := next((entry.settings for entry in plan.entries if entry.settings["wandb"]), None):
            say_unless_online(executor.remote)
        runner = Runner(executor, folder, folder.name)
        leaderboard = run_suite(plan, runner)
    show(leaderboard, folder, args.pdf)
    if tracked:
        from lightning_text.experiments.leaderboard.wandb_summary import log_to_wandb

        try:
            log_to_wandb(leaderboard, folder, tracked["wandb_project"], runner.wandb_group)
        except Exception as error:
            log.warning("The leaderboard is written, but W&B does not have all of it: %s", error)
    if failed := sum(entry.failed for entry in leaderboard.unranked):
        log.warning("Failed runs: %d. Their logs are in %s; the same command retries them.", failed, folder / "logs")


def _suite(args: argparse.Namespace) -> Suite:
    suite = load_suite(args.config[0])
    if args.models is not None:
        names = suite.rows_of((name.strip() for name in args.models.split(",")), f"--models: the suite {suite.name}")
        suite = replace(suite, models={name: suite.models[name] for name in suite.with_teachers(names)})
    if args.bundles:
        suite = replace(suite, bundles=args.bundles == "true")
    if args.seeds is not None:
        suite = replace(suite, seeds=parse_seeds(args.seeds, "--seeds"))
    if args.trials is not None and args.trials < 0:
        raise UserError(f"--trials must be 0 or more, not {args.trials}.")
    if args.trials is not None:
        suite = replace(suite, trials=args.trials, trials_typed=True)
    return replace(suite, metric=args.metric or suite.metric)
