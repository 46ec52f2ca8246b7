"""Cross-validation: one seed's runs on every fold become one run, in which each row is tested once."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import numpy as np

from lightning_text.experiments.leaderboard.runs import RankedRun
from lightning_text.store.files import digest
from lightning_text.store.run import Metrics, Result


def join_folds(runs: list[RankedRun]) -> list[RankedRun]:
    """Join the complete sets. The folds of an incomplete set stay apart, as their fingerprints differ."""
    sets = defaultdict(list)
    for run in runs:
        if "data.folds" in run.config:
            data = (run.config.get("data.dataset"), run.result["task"], sum(run.result["rows"].values()))
            sets[digest(data, run.experiment_apart_from("data.fold", "vector_coverage"), run.seed)].append(run)
    joined, used = [], set()
    for members in sets.values():
        by_fold = {run.config.get("data.fold", 0): run for run in reversed(members)}
        count = members[0].config["data.folds"]
        one_version = len({run.result["data_fingerprint"] for run in members}) == count
        if one_version and by_fold.keys() == set(range(count)):
            joined.append(_join([by_fold[fold] for fold in range(count)]))
            used |= {run.folder for run in members}
    return [run for run in runs if run.folder not in used] + joined


def _join(folds: list[RankedRun]) -> RankedRun:
    first, results = folds[0], [run.result for run in folds]
    report: dict[str, Any] = {}
    if all("confusion" in result["report"].get("test", {}) for result in results):
        report["confusion"] = np.sum([result["report"]["test"]["confusion"] for result in results], 0).tolist()
    joined: Result = {
        **first.result,
        "data_fingerprint": digest([result["data_fingerprint"] for result in results]),
        "report": {"test": report},
        "val": _means([result["val"] for result in results]),
        "test": _means([result["test"] for result in results]),
        "rows": _with_all_test_rows([result["rows"] for result in results]),
        "scored_rows": _with_all_test_rows([result["scored_rows"] for result in results]),
        "train_seconds": fmean(result["train_seconds"] for result in results),
        "predict_rows_per_s": fmean(result["predict_rows_per_s"] for result in results),
        "parameters": fmean(result["parameters"] for result in results),
    }
    if any(run.shared for run in folds):
        metrics = _means([run.shared.get("metrics") or run.result["test"] for run in folds])
        shared = sum(run.shared.get("shared", 0) for run in folds)
        joined["without_shared_rows"] = {"test": {"shared": shared, "metrics": metrics}}
    config = {key: value for key, value in first.config.items() if key != "data.fold"}
    return RankedRun(first.folder, joined, config, first.note, folds, first.implied)


def _means(folds: list[Metrics]) -> Metrics:
    return {name: fmean(metrics[name] for metrics in folds) for name in folds[0]}


def _with_all_test_rows(folds: list[dict[str, int]]) -> dict[str, int]:
    return folds[0] | {"test": sum(counts["test"] for counts in folds)}
