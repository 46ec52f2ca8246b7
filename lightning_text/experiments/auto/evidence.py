"""What the scored rows of a search do and do not show."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from lightning_text.experiments.auto.survey import Survey
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES, scores_in
from lightning_text.experiments.leaderboard.uncertainty import ALPHA, estimate
from lightning_text.store.run import read_result
from lightning_text.text.records import Record
from lightning_text.text.task_kinds import KINDS

RESAMPLES = 1000
_ENOUGH_ROWS = 50


def standard_error(files: Sequence[Path], metric: str) -> float:
    """Of a validation score, from the predictions of its folds. 0 for a metric that cannot be resampled."""
    if metric not in METRIC_NAMES:
        return 0
    (model,) = estimate([[scores_in(files, read_result(files[0].parent), metric)]], resamples=RESAMPLES // 5)
    return float(np.nanstd(model.resampled))


def caution(files: Sequence[Path], survey: Survey, metric: str, candidates: int) -> str | None:
    """Why no model can be recommended, if so, from all of the best model's held-out predictions.

    Validation chose that model among the candidates, so the test is stricter the more there were.
    """
    constant: Record = {"score": 0.0, "label": next(iter(survey.commonest), None), "labels": survey.commonest}
    answer = f"always answering {', '.join(map(repr, survey.commonest))}" if survey.commonest else "chance"
    baselines: dict[str, Callable[[list[Record]], list[Record]]] = {
        answer: lambda records: [record | constant for record in records]
    }
    if metric.endswith("f1"):  # Here guesses that ignore the text can beat the commonest label.
        baselines["guessing"] = _shuffled
    result = read_result(files[0].parent)
    if survey.kind == "retrieval":  # Every answer ties.
        constant |= {"rank": 1, "tied": result["report"]["val"]["answers"]}
    scores = [[scores_in(files, result, metric)]]
    scores += [[scores_in(files, result, metric, change)] for change in baselines.values()]
    model, *floors = estimate(scores, resamples=RESAMPLES)
    if model.examples < _ENOUGH_ROWS:
        unit = "questions" if KINDS[survey.kind].ranks else "different rows"
        return (
            f"There are too few rows to tell whether any model works: only {model.examples} {unit} could be scored. "
            "Label a few hundred, and search again."
        )
    for name, floor in zip(baselines, floors):
        if model.mean - floor.mean <= ndtri(1 - ALPHA / 2 / candidates) * (model.resampled - floor.resampled).std():
            return (
                f"No model is shown to beat {name}. On {model.examples:,} held-out examples the best one's "
                f"{METRIC_NAMES[metric]} is {model.mean:.3f}, against {floor.mean:.3f}. "
                "Check the columns and labels with `lt-run inspect`, or add rows."
            )
    return None


def _shuffled(records: list[Record]) -> list[Record]:
    """Each row with the answer of a random one."""
    order = np.random.default_rng(0).permutation(len(records))
    key = "labels" if "labels" in records[0] else "label"
    return [record | {key: records[other][key]} for record, other in zip(records, order)]
