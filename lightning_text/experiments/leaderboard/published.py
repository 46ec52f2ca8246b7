"""The papers' scores. One is shown only beside a run on the same data, under the same protocol, of the same variant."""

import csv
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lightning_text.data.catalogue import ENTRIES
from lightning_text.experiments.leaderboard.runs import RankedRun

_USUAL_VAL_FRACTION = 0.1  # What the papers carve from train where there is no validation split


@dataclass(frozen=True)
class Published:
    model: str
    variant: str
    dataset: str
    metric: str
    value: float
    embeddings: str
    source: str
    protocol: str  # "phrases", "10-fold", or "" for the dataset's own splits
    options: str  # The variant's model options as JSON; "vectors" says whether it starts from pretrained ones.


@cache
def published_scores() -> list[Published]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return [Published(**row | {"value": float(row["value"])}) for row in csv.DictReader(file)]  # type: ignore[arg-type]


def published_for(run: RankedRun) -> list[Published]:
    wanted = (run.result["model"], run.result["dataset"], _protocol(run))
    own = {key.removeprefix("model."): value for key, value in run.config.items() if key.startswith("model.")}
    own |= {"vectors": "data.vectors" in run.config, "elmo": "model.elmo" in run.config}
    return [
        score
        for score in published_scores()
        if (score.model, score.dataset, score.protocol) == wanted
        and score.metric in run.result["test"]
        and all(own.get(key) == value for key, value in json.loads(score.options).items())
    ]


def _protocol(run: RankedRun) -> str | None:
    """None unless the run used the whole of a catalogue dataset. A user's file may have the same name."""
    config, result = run.config, run.result
    entry = ENTRIES.get(str(config.get("data.dataset")))
    if not entry or entry.task != result["task"] or result["partial"] or not trained_on_everything(run):
        return None
    if ("val" not in entry.rows or run.folds) and config.get("data.val_fraction", 0) > _USUAL_VAL_FRACTION:
        return None
    if "data.folds" in config:
        return f"{len(run.folds)}-fold" if run.folds and "test" not in entry.rows else None
    if result["rows"]["test"] != entry.rows.get("test"):
        return None
    return "phrases" if config.get("data.phrases") else ""


def trained_on_everything(run: RankedRun) -> bool:
    limit = run.config.get("trainer.limit_train_batches", 1.0)
    cut_short = run.config.get("trainer.overfit_batches") or run.config.get("trainer.fast_dev_run")
    return bool(run.result.get("baseline")) or (isinstance(limit, float) and limit == 1 and not cut_short)
