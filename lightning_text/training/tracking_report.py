"""What a finished training adds to its W&B run: summaries, a confusion matrix, the worst errors, the checkpoint."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_text.data.corpus import text_columns
from lightning_text.models.base import Model
from lightning_text.store.run import Result
from lightning_text.tasks.base import Evaluation
from lightning_text.training.tracking import log_whole

_ERRORS, _CHARACTERS = 50, 2000
_SUMMARY = ("parameters", "best_epoch", "train_seconds", "train_rows_per_s", "predict_rows_per_s", "data_fingerprint")


def log_summary(run: Any, result: Result) -> None:
    run.summary.update(
        {key: value for key, value in result.items() if key in _SUMMARY}
        | {f"best_val_{name}": value for name, value in result["val"].items()}
        | {f"test_{name}": value for name, value in result["test"].items()}
    )


def log_confusion(run: Any, split: str, labels: list[str], matrix: list[list[int]]) -> None:
    import wandb

    cells = [[true, guess, count] for true, row in zip(labels, matrix) for guess, count in zip(labels, row)]
    columns = ["Actual", "Predicted", "nPredictions"]
    table, title = wandb.Table(columns=columns, data=cells), {"title": f"Confusion matrix ({split})"}
    chart = wandb.plot_table("wandb/confusion_matrix/v1", table, {name: name for name in columns}, title)
    log_whole(run, {"confusion_matrix": chart})


def log_errors(
    run: Any, model: Model, evaluation: Evaluation, texts: pa.Table | None, places: pa.Table | None = None
) -> None:
    """The most confident mistakes. Without `texts` a row is given by its number alone: with `places`, in its file."""
    import wandb

    worst, sizes = worst_errors(model, evaluation)
    columns = text_columns(texts) if texts is not None else []
    predicted = (next(iter(record.values())) for record in model.task.decode(evaluation.scores[worst]))
    rows = [
        [row, *(texts[column][row].as_py()[:_CHARACTERS] for column in columns if texts), str(target), str(guess), size]
        for row, target, guess, size in zip(
            evaluation.rows[worst].tolist(), model.task.targets(evaluation.labels[worst]), predicted, sizes.tolist()
        )
    ]
    if places is not None:
        rows = [[places["row"][row].as_py(), *rest] for row, *rest in rows]
    run.log({"worst_errors": wandb.Table(columns=["row", *columns, "target", "predicted", "error"], data=rows)})


def log_checkpoint(run: Any, path: Path) -> None:
    run.log_artifact(str(path), name=f"model-{run.id}", type="model")


def worst_errors(model: Model, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    """Indices of wrong rows, worst first, and by how much each is wrong."""
    sizes = model.task.error_sizes(evaluation)
    worst = np.argsort(-sizes, kind="stable")[: min(_ERRORS, np.count_nonzero(sizes > 0))]
    return worst, sizes[worst]
