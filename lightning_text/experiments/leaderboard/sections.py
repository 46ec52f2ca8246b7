"""A suite's further tables: the values of one option against the first, and each model on every test set."""

from collections import defaultdict
from collections.abc import Sequence

from lightning_text.experiments.leaderboard.boards import Board, Row, Section
from lightning_text.experiments.leaderboard.wording import differences_section
from lightning_text.reports.formats import Table, score


def suite_sections(board: Board, boards: Sequence[Board]) -> list[Section]:
    varied = defaultdict(list)
    for row in board.rows:
        if isinstance(variant := row.runs[0].note.get("variant"), dict):
            varied[variant.get("of")].append((variant.get("position", 0), row))
    groups = ([row for _, row in sorted(rows, key=lambda each: each[0])] for rows in varied.values())
    return [differences_section(rows) for rows in groups if len(rows) > 1] + _further_tests(board, boards)


def _further_tests(board: Board, boards: Sequence[Board]) -> list[Section]:
    def folders(row: Row) -> tuple[str, ...]:
        return tuple(str(run.folder) for run in row.runs)

    columns: dict[str, dict[tuple[str, ...], Row]] = defaultdict(dict)
    own = set(map(folders, board.rows))
    for row in (row for other in boards for row in other.rows if other.metric == board.metric):
        if (test := row.runs[0].further_test) and folders(row) in own:
            columns[test.name][folders(row)] = row
    if not columns or board.rows[0].runs[0].further_test:
        return []

    def cell(row: Row, other: Row | None) -> str:
        return f"{score(other.mean)} ({other.mean - row.mean:+.3f})" if other else ""

    rows = [
        [row.name, score(row.mean), *(cell(row, c.get(folders(row))) for c in columns.values())] for row in board.rows
    ]
    text = f"Mean {board.metric_name} of the same runs, and its change. Each test set also has a table of its own."
    return [Section("Further test sets", text, Table(["Model", "Own test set", *columns], rows))]
