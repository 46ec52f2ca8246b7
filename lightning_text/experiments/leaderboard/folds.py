"""Cross-validation: one seed's runs on every fold become one run, in which each row is tested once."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import numpy as np

from lightning_text.experiments.leaderboard.runs import Run
from lightning_text.store.files import digest


def join_folds(runs: list[Run]) -> list[Run]:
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


def _join(folds: list[Run]) -> Run:
    first, results = folds[0], [run.result for run in folds]
    report: dict[str, Any] = {}
    if all("confusion" in result["report"].get("test", {}) for result in results):
        report["confusion"] = np.sum([result["report"]["test"]["confusion"] for result in results], 0).tolist()
    joined: dict[str, Any] = {
        "data_fingerprint": digest([result["data_fingerprint"] for result in results]),
        "report": {"test": report},
    }
    for split in ("val", "test"):
        joined[split] = {name: fmean(result[split][name] for result in results) for name in first.result[split]}
    if any(run.shared for run in folds):
        apart = [run.shared.get("metrics") or run.result["test"] for run in folds]
        metrics = {name: fmean(each[name] for each in apart) for name in first.result["test"]}
        shared = sum(run.shared.get("shared", 0) for run in folds)
        joined["without_shared_rows"] = {"test": {"shared": shared, "metrics": metrics}}
    for counts in ("rows", "scored_rows"):
        joined[counts] = first.result[counts] | {"test": sum(result[counts]["test"] for result in results)}
    for cost in ("train_seconds", "predict_rows_per_s", "parameters"):
        joined[cost] = fmean(result[cost] for result in results)
    config = {key: value for key, value in first.config.items() if key != "data.fold"}
    return Run(first.folder, first.result | joined, config, first.note, folds, first.implied)
