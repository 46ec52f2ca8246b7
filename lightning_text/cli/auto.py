"""`lt-run auto`: from a file and a time budget to the models that are worth using."""

import json
import logging

from lightning_text.cli.arguments import CommandParser, fit_options

log = logging.getLogger(__name__)
_OF_A_MODEL = ("name", "val", "test", "milliseconds", "size")


def main(argv: list[str]) -> None:
    from lightning_text.experiments.executors import add_executor_arguments

    parser = CommandParser(
        "auto",
        "Train baselines, encoders and their students for a set time. Leave the most accurate model, the most accurate "
        "fast one, their bundles and a report. The same command continues the search.",
        epilog="Name the data with --data.dataset, or only its labels with --data.labels. Other options of "
        "`lt-run fit` apply to every model that has them.",
    )
    add = parser.add_argument
    add("--time", default="10m", metavar="T", help="how long this command may take: 90s, 10m, 1h30m (default 10m)")
    add("--max_ms", type=float, default=1.0, metavar="MS", help="the fast model's limit for one text (default 1)")
    add("--max_mb", type=float, default=100.0, metavar="MB", help="the limit on its bundle's size (default 100)")
    add("--portfolio", metavar="FILE", help="the recipes to try, in order (default: the shipped ones)")
    add("--unlabelled", metavar="FILE", help="more text to learn from, as `predict --input` takes it")
    add("--run_dir", metavar="DIR", help="the search's folder (default runs/auto-<your data>-<a hash>)")
    add("--config", "-c", action="append", default=[], metavar="FILE", help="options of `fit`, naming no model")
    add_executor_arguments(parser, workers=None)
    args, rest = parser.parse_known_args(argv)

    from lightning_text.experiments.auto.api import auto
    from lightning_text.experiments.yaml_files import flat_options

    given = vars(args)
    summary = auto(options=flat_options(fit_options(rest, "auto"), *given.pop("config")), **given).summary
    for line in summary["advice"]:
        log.log(logging.WARNING if line == summary["caution"] else logging.INFO, "%s", line)
    for role in ("best", "fast"):
        for warning in (warning for warning in summary["warnings"] if warning.startswith(f"{role}: ")):
            log.warning("%s", warning)
    log.info("The report is %s/report.html.", summary["run_dir"])
    models = {role: {key: summary[role][key] for key in _OF_A_MODEL} for role in ("best", "fast")}
    facts = {key: summary[key] for key in ("caution", "run_dir", "seconds", "within_max_ms", "fast_gives_up")}
    print(json.dumps(facts | models))
