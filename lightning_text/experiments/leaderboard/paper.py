"""The leaderboard for a paper: LaTeX tables, and plots as PDF."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from lightning_text.experiments.leaderboard.boards import Board, Leaderboard, Row, Section
from lightning_text.experiments.leaderboard.charts import pdf_plots
from lightning_text.reports import latex
from lightning_text.reports.formats import count, duration, score
from lightning_text.reports.latex import escaped
from lightning_text.store.files import atomic_path

_DATASETS_PER_TABLE, _LONGEST_HEADING = 3, 16  # What fits the width of an article's page
_KEY = (
    r"The highest is bold, and $\dagger$ marks those that a paired test cannot tell from it "
    r"(Holm-corrected, at the 5\% level)."
)
_MINUS = re.compile(r"-(?=\d)")
_SEEDS = r"Mean $\pm$ standard deviation over seeds. "


def as_latex(leaderboard: Leaderboard) -> str:
    """A table for each dataset. With several, tables of models by datasets come first."""
    boards = leaderboard.boards
    legend, tables = _KEY if leaderboard.method else _SEEDS + _KEY, []
    for key, board in _by_key(leaderboard).items():
        tables.append(_dataset_table(board, key, legend))
        tables += [_section_table(board, each, f"{key}:more:{n}") for n, each in enumerate(board.sections, 1)]
    if len(boards) == 1:
        return latex.file_of(tables)
    groups = [boards[first : first + _DATASETS_PER_TABLE] for first in range(0, len(boards), _DATASETS_PER_TABLE)]
    summaries = [_summary_table(group, f"summary:{n}", legend) for n, group in enumerate(groups, 1)]
    return latex.file_of(summaries + tables)


def write_plots(leaderboard: Leaderboard, folder: Path) -> None:
    for key, board in _by_key(leaderboard).items():
        for kind, pdf in pdf_plots(board):
            with atomic_path(folder / f"{key}-{kind}.pdf") as partial:
                partial.write_bytes(pdf)


def _by_key(leaderboard: Leaderboard) -> dict[str, Board]:
    """Each board under a form of its name that is safe for a file and for a LaTeX label."""
    boards: dict[str, Board] = {}
    for board in leaderboard.boards:
        letters = unicodedata.normalize("NFKD", board.name).encode("ascii", "ignore").decode().lower()
        key = stem = "-".join(re.findall("[a-z0-9]+", letters))[:60] or "dataset"
        copies = 1
        while key in boards:
            copies += 1
            key = f"{stem}-{copies}"
        boards[key] = board
    return boards


def _score(row: Row) -> str:
    mean = rf"\mathbf{{{score(row.mean)}}}" if row.verdict == "best" else score(row.mean)
    spread = "" if row.std() is None else rf" \pm {score(row.std())}"
    dagger = r"\rlap{$^\dagger$}" if row.verdict == "tied" else ""
    return f"${mean}{spread}${dagger}"


def _dataset_table(board: Board, key: str, legend: str) -> str:
    shared = any(row.without_shared() is not None for row in board.rows)

    def cells(row: Row) -> Iterator[tuple[str, str]]:
        yield escaped(f"Test {board.metric_name}"), _score(row)
        if shared:
            yield "Unshared", score(row.without_shared())
        yield r"95\% interval", f"$[{score(row.low)}, {score(row.high)}]$"
        yield "$p$", "" if row.rank == 1 else "${<}0.001$" if row.p_value < 0.001 else f"${row.p_value:.3f}$"
        yield "Params", count(row.cost("parameters"))
        yield "Training", escaped(duration(row.cost("train_seconds")))

    sentences = [escaped(f"{board.name}: {board.description}"), legend, *map(escaped, board.notes)]
    if shared:
        sentences.append("Unshared is the score without the test rows that train has too.")
    header = ["Model", *dict(cells(board.rows[0]))]
    rows = [(_tagged(row), list(dict(cells(row)).values())) for row in board.rows]
    return latex.table(key, f"Test scores on {key}", " ".join(sentences), header, rows)


def _section_table(board: Board, section: Section, key: str) -> str:
    caption = escaped(f"{board.name}. {section.title}. {section.text}")
    rows = [(name, [_MINUS.sub("$-$", escaped(cell)) for cell in cells]) for name, *cells in section.table.rows]
    return latex.table(key, escaped(section.title), caption, list(map(escaped, section.table.header)), rows)


def _tagged(row: Row) -> str:
    """Its name, with whatever makes the comparison unequal. The caption names those with one seed."""
    tags = [tag for tag in row.tags if tag not in ("baseline", "1 seed")]
    return f"{row.name} ({', '.join(tags)})" if tags else row.name


def _summary_table(boards: list[Board], key: str, legend: str) -> str:
    scores = [{_tagged(row): _score(row) for row in board.rows} for board in boards]
    models = dict.fromkeys(name for column in scores for name in column)
    rows = [(name, [column.get(name, "--") for column in scores]) for name in models]
    synthetic = [board.name for board in boards if board.result.get("synthetic")]
    caption = f"Test scores. {legend}" + (escaped(f" Synthetic data: {', '.join(synthetic)}.") if synthetic else "")
    return latex.table(key, "Test scores", caption, ["Model", *map(_heading, boards)], rows)


def _heading(board: Board) -> str:
    """The dataset's name, wrapped if it is long, above its metric."""
    wraps = latex.width(board.name) > _LONGEST_HEADING
    column, start = (r"p{0.2\linewidth}", r"\raggedleft ") if wraps else ("r", "")
    lines = rf"{start}{escaped(board.name)}\tabularnewline {start}({escaped(board.metric_name)})\tabularnewline"
    return rf"\begin{{tabular}}[b]{{@{{}}{column}@{{}}}}{lines}\end{{tabular}}"
