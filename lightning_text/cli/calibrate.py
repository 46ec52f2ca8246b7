"""`lt-run calibrate`: probabilities that can be believed, and a threshold for answering."""

import json
import logging
from typing import TYPE_CHECKING

from lightning_text.cli.arguments import boolean
from lightning_text.cli.review import run_parser

if TYPE_CHECKING:
    from lightning_text.store.run import Result

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = run_parser("calibrate", "Copy a classifier with probabilities fitted to validation, and a threshold.")
    add = parser.add_argument
    add("--output", required=True, metavar="NEW_RUN", help="the new run folder")
    add("--precision", type=float, metavar="P", help="the share of answers that should be right, such as 0.95")
    add("--coverage", type=float, metavar="C", help="or the share of rows that should be answered")
    add("--out_of_scope", metavar="FILE", help="texts that should get no answer, as `predict --input` takes them")
    add("--test", type=boolean, default=True, metavar="true|false", help="false leaves the test split unseen")
    add("--folds", nargs="+", default=(), metavar="RUN", help="runs with --data.val_folds, if it trained on all rows")
    options = vars(parser.parse_args(argv))

    from lightning_text.inference.calibrate import calibrate
    from lightning_text.ops.kernels import tune_process

    tune_process()
    run = calibrate(options.pop("ckpt_path"), **options)
    _describe(run.result)
    print(json.dumps({key: run.summary()[key] for key in ("run_dir", "val", "test", "calibration")}))


def _describe(result: "Result") -> None:
    from lightning_text.training.answering import Share

    report = result["calibration"]
    errors = (scores["calibration_error"] for scores in (report["uncalibrated_val"], result["val"]))
    log.info("Temperature %.3g: validation calibration error goes from %.3f to %.3f.", report["temperature"], *errors)
    if result["test"]:
        log.info("Test calibration error: %.3f", result["test"]["calibration_error"])
    shares = {
        f"{title} {name}": report.get(split, {}).get(name)
        for split, title in (("val", "Validation"), ("test", "Test"))
        for name in ("coverage", "precision")
    }
    shares["Declined, of the out-of-scope texts that it was fitted to"] = report["known_out_of_scope_recall"]
    for name, found in shares.items():
        if found:
            log.info("%s: %s", name, Share(found["hits"], found["of"]))
    if not report["abstains"]:
        log.info("It answers every row. --precision, --coverage or --out_of_scope would let it abstain.")
