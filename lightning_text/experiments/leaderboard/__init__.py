"""Compare finished runs: which model is better, how sure that is, and what it costs. Nothing here imports torch."""

from pathlib import Path

from lightning_text.experiments.leaderboard.boards import Board, Leaderboard, Row
from lightning_text.experiments.leaderboard.build import build_leaderboard
from lightning_text.experiments.leaderboard.page import as_html
from lightning_text.experiments.leaderboard.paper import as_latex, write_plots
from lightning_text.experiments.leaderboard.tables import as_csv, as_markdown, print_leaderboard
from lightning_text.store.files import write_text

__all__ = ["Board", "Leaderboard", "Row", "build_leaderboard", "print_leaderboard", "write_leaderboard"]


def write_leaderboard(leaderboard: Leaderboard, folder: Path, pdf: bool = False) -> list[Path]:
    """Write leaderboard.html, .md, .csv and .tex in `folder`, and return their paths.

    With `pdf`, the plots are drawn in the folder `leaderboard_plots`, whose path comes last. Once it is there they are
    drawn every time, so that they agree with the tables.
    """
    forms = {"html": as_html, "md": as_markdown, "csv": as_csv, "tex": as_latex}
    texts = {folder / f"leaderboard.{suffix}": form(leaderboard) for suffix, form in forms.items()}
    for path, text in texts.items():
        write_text(path, text)
    plots = folder / "leaderboard_plots"
    if not (pdf or plots.is_dir()):
        return list(texts)
    write_plots(leaderboard, plots)
    return [*texts, plots]
