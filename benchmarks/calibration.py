"""Measure calibration, declining and the search for wrong labels on clinc, into benchmarks/results/calibration.json."""

import argparse
import csv
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import lightning_text
from lightning_text.data.catalogue import clinc_out_of_scope
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.store.files import write_json
from lightning_text.training.evaluate import evaluate

RESULTS = Path(__file__).parent / "results" / "calibration.json"
COVERAGE = 0.97  # About the least with which a model that is 96% right can still get 93% of all rows right
FLIPPED, SEEDS = 0.02, range(1, 6)
QUIET = {"wandb": False, "test": False, "trainer.enable_progress_bar": False}


def labelled(split: str) -> list[tuple[str, str]]:
    corpus = load_corpus(Source("clinc"))
    return [(row["text"], corpus.labels[row["label"]]) for row in corpus.splits[split].to_pylist()]


def write(path: Path, rows: Iterable[tuple[str, str]]) -> str:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return str(path)


def declining(run: Path, scratch: Path) -> dict[str, Any]:
    """Test scores of the run, and of its copies calibrated without and with the out-of-scope texts of train."""
    test = write(scratch / "test.csv", labelled("test") + [(text, "oos") for text in clinc_out_of_scope("test")])
    runs = {"uncalibrated": run}
    for name, known in (("without_known", None), ("with_known", clinc_out_of_scope("train"))):
        runs[name] = scratch / f"{run.name}-{name}"
        lightning_text.calibrate(run, runs[name], coverage=COVERAGE, out_of_scope=known, test=False)
    return {
        name: evaluate("test", [f"--ckpt_path={folder}", f"--data.dataset={test}", "--out_of_scope_label=oos"])
        for name, folder in runs.items()
    }


def finding_flips(seed: int, scratch: Path) -> dict[str, int]:
    """Give some training rows another label at random, and count them among that many top suspects."""
    rows, rng = labelled("train"), np.random.default_rng(seed)
    labels = sorted({label for _, label in rows})
    true = {row: rows[row][1] for row in rng.choice(len(rows), round(FLIPPED * len(rows)), replace=False).tolist()}
    for row, label in true.items():
        rows[row] = rows[row][0], labels[(labels.index(label) + rng.integers(1, len(labels))) % len(labels)]
    options = QUIET | {"data.val_fraction": 0, "data.test_fraction": 0}
    data = write(scratch / f"flipped-{seed}.csv", rows)
    # The suspects do not depend on the run's model, so it is the quickest one.
    run = lightning_text.fit("majority", data, options=options, run_dir=scratch / f"flipped-{seed}")
    suspects = lightning_text.review(run).suspects
    found = [suspect for suspect in suspects[: len(true)] if suspect.row.row in true]
    restored = sum(suspect.suggested == true[suspect.row.row] for suspect in found)
    return {"flipped": len(true), "suspects": len(suspects), "found_in_top": len(found), "suggested_right": restored}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("parts", nargs="+", help="models' names, or `review`; the other parts' results are kept")
    parser.add_argument("--run_dir", type=Path, default=Path("runs/calibration"), help="its finished runs are reused")
    args = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            if part == "review":
                results[part] = {str(seed): finding_flips(seed, Path(scratch)) for seed in SEEDS}
            else:
                if not (run := args.run_dir / f"{part}-clinc").joinpath("result.json").exists():
                    lightning_text.fit(part, "clinc", options=QUIET, run_dir=run)
                results[part] = declining(run, Path(scratch))
            print(part, json.dumps(results[part]), flush=True)
            write_json(RESULTS, results)


if __name__ == "__main__":
    main()
