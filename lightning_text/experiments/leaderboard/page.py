"""What leaderboard.html shows of each model's errors."""

from typing import Any

import numpy as np

from lightning_text.experiments.leaderboard import charts, wording
from lightning_text.experiments.leaderboard.boards import Leaderboard, Row
from lightning_text.reports.formats import Table, score
from lightning_text.reports.page import render

_LARGEST_MATRIX, _LISTED = 20, 15


def as_html(leaderboard: Leaderboard) -> str:
    helpers = {"wording": wording, "charts": charts, "confusion": confusion, "errors": error_table}
    return render("leaderboard", leaderboard=leaderboard, **helpers)


def confusion(row: Row) -> list[tuple[str, list[tuple[int, float]]]]:
    """Each true label with its counts and their shares, summed over seeds; nothing if there is no small matrix."""
    matrix = _matrix(row)
    if matrix is None or len(matrix) > _LARGEST_MATRIX:
        return []
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    return [(label, list(zip(*cells))) for label, *cells in zip(row.result["labels"], matrix.tolist(), shares.tolist())]


def error_table(row: Row) -> Table | None:
    """Where a matrix would not do: the commonest confusions, or else the commonest labels' scores."""
    labels, matrix = row.result["labels"], _matrix(row)
    if matrix is not None:
        wrong = matrix - np.diag(np.diag(matrix))
        worst = zip(*np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_LISTED], wrong.shape))
        rows = [[labels[true], labels[guess], wrong[true, guess]] for true, guess in worst if wrong[true, guess]]
        return Table(["True label", "Mistaken for", "Times, over all seeds"], rows)
    reports = [report["classes"] for report in _reports(row) if "classes" in report]
    if not reports:
        return None
    commonest = sorted(reports[0], key=lambda label: -reports[0][label]["support"])[:_LISTED]

    def mean(label: str, name: str) -> str:
        return score(float(np.mean([report[label][name] for report in reports])))

    rows = [[k, reports[0][k]["support"], *(mean(k, n) for n in ("precision", "recall", "f1"))] for k in commonest]
    return Table(["Label", "Test rows", "Precision", "Recall", "F1"], rows)


def _reports(row: Row) -> list[dict[str, Any]]:
    return [run.result["report"].get("test", {}) for run in row.runs]


def _matrix(row: Row) -> np.ndarray | None:
    matrices = [report["confusion"] for report in _reports(row) if "confusion" in report]
    return np.sum(matrices, 0) if matrices else None
