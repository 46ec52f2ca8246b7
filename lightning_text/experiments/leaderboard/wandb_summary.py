"""The leaderboard in Weights & Biases: a summary run of tables and charts, and with a login a report."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from lightning_text.errors import UserError, import_extra
from lightning_text.experiments.leaderboard import wording
from lightning_text.experiments.leaderboard.boards import Board, Leaderboard
from lightning_text.experiments.leaderboard.page import as_html
from lightning_text.experiments.leaderboard.tables import markdown_blocks, records

log = logging.getLogger(__name__)


def log_to_wandb(leaderboard: Leaderboard, folder: Path, project: str | None = None, group: str | None = None) -> None:
    """The run is kept under WANDB_DIR or `folder`, and is offline without a login."""
    from lightning_text.training.tracking import close_run, log_whole, open_run

    options = {"name": leaderboard.title, "job_type": "leaderboard"} | ({"group": group} if group else {})
    run = open_run(folder, project, None, **options)
    try:
        log_whole(run, _contents(leaderboard))
        for board in leaderboard.boards:
            run.summary[f"{_section(leaderboard, board)}/best"] = board.rows[0].name
            run.summary[f"{_section(leaderboard, board)}/best_{board.metric}"] = board.rows[0].mean
        mode, place = run.settings.mode, (run.entity, run.project, run.id)
    finally:
        sent = close_run(run)
    if mode in ("offline", "disabled"):
        log.info("The W&B summary run is %s. A report needs a login and an online run.", mode)
        return
    if not sent:
        raise UserError(f"W&B did not take the whole summary run, so there is no report. The files are in {folder}.")
    report = build_report(leaderboard, *place)
    try:
        report.save()
    except Exception as error:
        raise UserError(f"W&B has the summary run, but did not take the report: {error}") from error
    log.info("The W&B report is %s", report.url)


def build_report(leaderboard: Leaderboard, entity: str, project: str, run_id: str) -> Any:
    """The Markdown leaderboard, then each dataset's table and charts from the summary run."""
    reports = import_extra("wandb_workspaces.reports.v2", "reports")
    blocks = [reports.MarkdownBlock("\n\n".join(markdown_blocks(leaderboard))), reports.H2("Charts")]
    for board in leaderboard.boards:
        section = _section(leaderboard, board)
        panels = [reports.WeavePanelSummaryTable(table_name=f"{section}/leaderboard", layout=reports.Layout(w=24, h=9))]
        for index, (key, (chart, fields, title)) in enumerate(_charts(board).items()):
            query = {"summaryTable": {"tableKey": f"{section}/{key}_table"}}
            layout = reports.Layout(x=12 * index, y=9, w=12, h=9)
            shown = {"chart_name": chart, "chart_fields": fields, "chart_strings": {"title": title}}
            panels.append(reports.CustomChart(query=query, layout=layout, **shown))
        runs = reports.Runset(filters=f"Metric('ID') == {run_id!r}")
        blocks += [reports.H3(board.name), reports.PanelGrid(runsets=[runs], panels=panels, hide_run_sets=True)]
    return reports.Report(project=project, entity=entity, title=leaderboard.title[:128], blocks=blocks, width="fluid")


def _section(leaderboard: Leaderboard, board: Board) -> str:
    """W&B makes file and artifact names of its keys, so a dataset's name is cut down to a safe and unique one."""
    names = ["".join(c if c.isascii() and c.isalnum() else "_" for c in each.name)[:40] for each in leaderboard.boards]
    index = next(index for index, each in enumerate(leaderboard.boards) if each is board)
    return names[index] if names.count(names[index]) == 1 else f"{names[index]}-{index + 1}"


def _charts(board: Board) -> dict[str, tuple[str, dict[str, str], str]]:
    title = f"{board.name}: test {board.metric_name}"
    return {
        "scores": ("wandb/bar/v0", {"label": "model", "value": "mean"}, title),
        "cost": ("wandb/scatter/v0", {"x": "train_seconds", "y": "mean"}, f"{title} against training time"),
    }


def _contents(leaderboard: Leaderboard) -> dict[str, Any]:
    import wandb

    def table(header: list[str], rows: list[list[Any]]) -> Any:
        return wandb.Table(columns=header, data=rows)

    contents = {"page": wandb.Html(as_html(leaderboard), inject=False, data_is_not_path=True)}
    for board in leaderboard.boards:
        section = _section(leaderboard, board)
        ranked = [record for record in records(board) if record["metric"] == board.metric]
        content = list(ranked[0]), [list(record.values()) for record in ranked]
        contents[f"{section}/leaderboard"] = table(*content)
        for key, (chart, fields, title) in _charts(board).items():
            contents[f"{section}/{key}"] = wandb.plot_table(chart, table(*content), fields, {"title": title})
    if overall := leaderboard.overall:
        ranks = [[name, fmean(ranks), *ranks] for name, ranks in overall.ranks.items()]
        contents["mean_rank"] = table(wording.overall_table(overall).header, ranks)
    if leaderboard.unranked:
        contents["unranked"] = table(*wording.unranked_table(leaderboard))
    return contents
