"""leaderboard.html: one file that loads nothing else."""

from typing import Any

import numpy as np

from lightning_text import __version__
from lightning_text.experiments.leaderboard import wording
from lightning_text.experiments.leaderboard.boards import Leaderboard, Row
from lightning_text.experiments.leaderboard.wording import Table
from lightning_text.safe_text import printable

_LARGEST_MATRIX, _LISTED = 20, 15


def as_html(leaderboard: Leaderboard) -> str:
    return templates().get_template("leaderboard.html").render(leaderboard=leaderboard)


def templates(*packages: str) -> Any:
    """This package's templates, with their styles and charts, and those of any others that build on them."""
    import jinja2

    from lightning_text.experiments.leaderboard import charts

    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name, "templates") for name in (*packages, __package__)]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.globals |= {"wording": wording, "charts": charts, "confusion": confusion, "errors": error_table}
    pages.filters |= {"score": wording.score, "count": wording.count, "duration": wording.duration}
    pages.globals["version"] = __version__
    return pages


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
        return wording.score(float(np.mean([report[label][name] for report in reports])))

    rows = [[k, reports[0][k]["support"], *(mean(k, n) for n in ("precision", "recall", "f1"))] for k in commonest]
    return Table(["Label", "Test rows", "Precision", "Recall", "F1"], rows)


def _reports(row: Row) -> list[dict[str, Any]]:
    return [run.result["report"].get("test", {}) for run in row.runs]


def _matrix(row: Row) -> np.ndarray | None:
    matrices = [report["confusion"] for report in _reports(row) if "confusion" in report]
    return np.sum(matrices, 0) if matrices else None
