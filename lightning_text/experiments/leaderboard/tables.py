"""The leaderboard as text: for a terminal, as Markdown, and as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from lightning_text.experiments.leaderboard import wording
from lightning_text.experiments.leaderboard.boards import Board, Leaderboard
from lightning_text.reports.formats import Table, count, duration, megabytes, milliseconds, score
from lightning_text.safe_text import printable, spreadsheet_cell

# An underscore within a word is not emphasis, and names such as ap_cnn read better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_PIPE_WIDTH = 1000  # So that a table sent to a file is not wrapped
_WIDE_ONLY = ("Every seed", "Pretrained", "Variant", "First folder")
_WIDE = 150


class Heading(NamedTuple):
    text: str


def _blocks(leaderboard: Leaderboard) -> Iterator[Heading | Table | str]:
    for board in leaderboard.boards:
        yield Heading(board.name)
        yield f"{board.description} {board.summary}"
        yield _scores(board)
        if (published := wording.published_table(board)).rows:
            yield published
        yield from board.notes
        for title, text, table in board.sections:
            yield from (f"{title}. {text}".strip(), table)
    if overall := leaderboard.overall:
        yield from (Heading("Across datasets"), overall.description, wording.overall_table(overall))
    if leaderboard.unranked:
        yield from (Heading("Failed and unranked runs"), wording.unranked_table(leaderboard))
    yield Heading("Method")
    yield leaderboard.method or f"{wording.METHOD} {wording.hardware(leaderboard)}"
    yield from leaderboard.notes
    if leaderboard.verdict:
        yield from (Heading("Verdict"), leaderboard.verdict)


def _scores(board: Board) -> Table:
    header = ["#", "Model", f"Test {board.metric_name}", "Without shared rows", "95% interval", "Against best", "Val"]
    header += ["Published", "Every seed", "Params", "Training", "Rows/s", "One row", "Bundle", "Pretrained"]
    rows = [
        [
            *(str(row.rank), row.name + "".join(f" ({tag})" for tag in row.tags)),
            score(row.mean) + ("" if row.std() is None else f" ± {score(row.std())}"),
            "" if row.without_shared() is None else score(row.without_shared()),
            *(f"{score(row.low)}-{score(row.high)}", f"{wording.verdict(row.verdict)} {wording.p_value(row)}".strip()),
            *(score(row.val()) if board.choice else "", wording.published_beside(row), wording.every_seed(row)),
            *(count(row.cost("parameters")), duration(row.cost("train_seconds"))),
            *(count(row.cost("predict_rows_per_s")), milliseconds(row.bundle_cost("milliseconds"))),
            *(megabytes(row.bundle_cost("megabytes")), row.pretrained),
        ]
        for row in board.rows
    ]
    return Table(header, rows).without_empty_columns()


def print_leaderboard(leaderboard: Leaderboard) -> None:
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    for block in _blocks(leaderboard):
        if isinstance(block, Heading):
            console.print(Text(f"\n{printable(block.text)}", "bold"))
        elif isinstance(block, Table):
            header, rows = block.without(_WIDE_ONLY if console.width < _WIDE else ())
            columns = [table.Column(Text(printable(name)), overflow="fold") for name in header]
            shown = table.Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for row in rows:
                shown.add_row(*(Text(printable(cell)) for cell in row))
            console.print(shown)
        else:
            console.print(Text(printable(block)), soft_wrap=True)


def escaped(text: object) -> str:
    """Text that Markdown shows as it is, in a table or a paragraph."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", printable(text))


def markdown_table(table: Table) -> str:
    rows = (table.header, ["---"] * len(table.header), *table.rows)
    return "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in rows)


def markdown_blocks(leaderboard: Leaderboard) -> Iterator[str]:
    for block in _blocks(leaderboard):
        if isinstance(block, Heading):
            yield f"## {escaped(block.text)}"
        elif isinstance(block, Table):
            yield markdown_table(block)
        else:
            yield escaped(block)


def as_markdown(leaderboard: Leaderboard) -> str:
    commands = [
        f"    # {printable(row.name)} on {printable(board.name)}\n    {printable(row.command)}"
        for board in leaderboard.boards
        for row in board.rows
        if row.command
    ]
    blocks = [f"# {escaped(leaderboard.title)}", *markdown_blocks(leaderboard)]
    return "\n\n".join(blocks + ["## Commands", "\n".join(commands)] * bool(commands)) + "\n"


def records(board: Board) -> Iterator[dict[str, Any]]:
    """One for each model and metric. The interval and the test are those of the metric that the board is ranked by."""
    for row in board.rows:
        parameters, seconds = row.cost("parameters"), row.cost("train_seconds")
        for metric in (name for name in row.result["test"] if all(name in run.result["test"] for run in row.runs)):
            values, published = row.values(metric), [each for each in row.published if each.metric == metric]
            ranking = {"rank": row.rank, "ci_low": row.low, "ci_high": row.high}
            ranking_test = ranking | {"against_best": row.verdict, "p_holm": row.p_value}
            yield {
                "model": row.name,
                "dataset": board.name,
                "metric": metric,
                "mean": fmean(values),
                "std": row.std(metric),
                "seeds": len(values),
                **(ranking_test if metric == board.metric else dict.fromkeys(ranking_test)),
                "val_mean": row.val(metric),
                "every_seed": " ".join(f"{r.seed}:{v:.6g}" for r, v in zip(row.runs, values) if r.seed is not None),
                "published": "; ".join(f"{each.value:g}" for each in published),
                "published_embeddings": "; ".join(each.embeddings for each in published),
                "published_source": "; ".join(each.source for each in published),
                "baseline": row.baseline,
                "pretrained": row.pretrained,
                "tuning_trials": row.trials,
                "parameters": parameters and round(parameters),
                "train_seconds": None if seconds is None else float(seconds),
                "predict_rows_per_s": float(row.cost("predict_rows_per_s") or 0),
                "protocol": row.result["protocol"],
                "partial": " ".join(map(str, row.result["partial"])),
                "data_fingerprint": row.result["data_fingerprint"],
                "command": row.command,
                "teacher": row.teacher,
                "bundle_milliseconds": row.bundle_cost("milliseconds"),
                "bundle_megabytes": row.bundle_cost("megabytes"),
                "mean_without_shared_rows": row.without_shared(metric),
            }


def as_csv(leaderboard: Leaderboard) -> str:
    return csv_text([record for board in leaderboard.boards for record in records(board)])


def csv_text(rows: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_cell(printable(value))
    return f"{value:.6g}" if isinstance(value, float) else value
