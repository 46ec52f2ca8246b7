"""`lt-run sweep`: search hyperparameters with Optuna."""

import argparse
import json
import logging
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning_text.cli.arguments import CommandParser
from lightning_text.errors import UserError
from lightning_text.experiments.executors import add_executor_arguments, executor_from
from lightning_text.experiments.sweep import load_spec

log = logging.getLogger(__name__)


def _parser() -> argparse.ArgumentParser:
    parser = CommandParser(
        "sweep",
        description="Search hyperparameters on validation, then retrain the best config and score it on test. "
        "Run the same command again to continue a sweep that was stopped.",
        epilog="Any option of `lt-run fit`, such as --data.dataset trec, applies to all trials.",
    )
    add = parser.add_argument
    add("--config", "-c", required=True, action="append", metavar="FILE", help="a sweep file; then any `fit` configs")
    add("--trials", type=int, metavar="N", help="the total, counting pruned and failed trials and earlier commands'")
    add("--minutes", type=float, metavar="M", help="start no trial after this long")
    add("--seeds", type=int, metavar="N", help="fresh seeds to retrain the best config on; 0 skips that")
    add("--keep", type=int, metavar="N", help="how many of the best trials keep their checkpoints")
    add("--run_dir", metavar="DIR", help="the sweep's folder (default runs/sweep-<name>-<dataset>-<settings' hash>)")
    add("--storage", metavar="URL", help="postgresql://user@host/database, to share the study between machines")
    add("--study", metavar="NAME", help="the study's name (default <name>-<dataset>-<settings' hash>)")
    add_executor_arguments(parser)
    return parser


def main(argv: list[str]) -> None:
    handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that running trials are handed back
    try:
        summary = _sweep(argv)
    except UserError as error:  # A mistyped --storage flag would have its URL quoted back.
        raise UserError(re.sub(r"(://[^\s:/]*:)\S+(?=@)|(password=)[^\s&]+", r"\1\2***", str(error))) from None
    finally:
        signal.signal(signal.SIGTERM, handler)
    best, retrained, folder = summary["best"], summary["retrained"], Path(summary["run_dir"])
    log.info("Best: trial %d, with validation %s %.4f.", best["number"], summary["metric"], best["value"])
    log.info("Its config is %s, and the report is %s.", folder / "best.yaml", folder / "report.html")
    shown = {key: summary[key] for key in ("run_dir", "study", "metric", "counts")}
    print(
        json.dumps(shown | {"best": {key: best[key] for key in ("number", "value", "values")}, "retrained": retrained})
    )
    if failed := [run for run in retrained["runs"] if run["error"]]:
        raise UserError(f"Retraining on seed {failed[0]['seed']} failed: {failed[0]['error']} Run again to retry it.")


def _sweep(argv: list[str]) -> dict[str, Any]:
    args, overrides = _parser().parse_known_args(argv)
    file, *configs = args.config
    given = {name: value for name in ("trials", "minutes", "seeds", "keep") if (value := vars(args)[name]) is not None}
    spec = load_spec(file)
    spec = replace(spec, config=[*spec.configs, *configs], **given)
    with executor_from(args) as executor:
        from lightning_text.experiments.sweep.plan import Plan
        from lightning_text.experiments.sweep.search import search
        from lightning_text.training.wandb_state import say_unless_online

        plan = Plan(spec, overrides)
        if plan.tracked:
            say_unless_online(executor.remote)
        return search(plan, args.run_dir, executor, args.storage, args.study)
