"""The terminal table, Markdown, CSV, page and W&B forms of one leaderboard, with awkward names throughout."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from lightning_text.experiments.leaderboard import build_leaderboard, wandb_summary, write_leaderboard
from lightning_text.reports.formats import duration
from tests.browser import browser, open_page  # noqa: F401
from tests.experiments.fake_runs import make_run, make_seeds

NAME = "=1+1 [red]<b id=injected>|\x1b[2J $(touch x)"
LABELS = ("<script>document.title='x'</script>", "中文", "a|b")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    trec = {"dataset": "trec", "rows": 500, "labels": LABELS}
    kim = {"options": {"variant": "static"}, "data": {"vectors": "v"}, "pretrained": ["spacy_lg"]}
    make_seeds(root, "textcnn", 0.9, **trec, **kim, train_seconds=100)
    make_seeds(root, "han", 0.8, **trec, train_seconds=200, note={"name": NAME, "argv": ["--data.dataset", NAME]})
    make_seeds(root, "tfidf", 0.7, **trec, train_seconds=9)
    make_run(root, "majority", 0, 0.2, **trec, train_seconds=0.0, parameters=0)
    for model, skill in (("textcnn", 0.9), ("tfidf", 0.8)):
        make_run(root, model, 0, skill, dataset=NAME, kind="multi", labels=LABELS)
        make_run(root, model, 0, skill, dataset="many", labels=[f"class {index}" for index in range(30)])
    (make_run(root, "rnn", dataset="trec", note={"name": "rnn", "error": NAME}) / "result.json").unlink()
    return root


@pytest.fixture(scope="module")
def leaderboard(runs):
    return build_leaderboard([runs])


@pytest.fixture(scope="module")
def output(leaderboard, tmp_path_factory):
    return write_leaderboard(leaderboard, tmp_path_factory.mktemp("output"))[0].parent


def test_the_terminal_table(runs, leaderboard, tmp_path, lt_run):
    code, out, err = lt_run("leaderboard", runs, "--output", tmp_path)
    best = leaderboard.boards[-1].rows[0]
    line = next(line for line in out.splitlines() if "spacy_lg" in line)
    assert code == 0
    assert all(part in line for part in ("textcnn", f"{best.mean:.3f} ± {best.std():.3f}", "best", "0.928", "12.3k"))
    assert "\x1b" not in out and "[red]<b id=injected>|\\x1b[2J" in out
    assert "Failed runs on this dataset: 1" in out and "Kim 2014 Table 2" in out
    assert str(tmp_path / "leaderboard.html") in err
    assert "a CPU, 2-thread, 32-true" in " ".join(out.split())


def test_the_csv_has_a_row_for_each_model_dataset_and_metric(output, leaderboard):
    with (output / "leaderboard.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    keyed = {(row["model"], row["dataset"], row["metric"]): row for row in rows}
    row, best = keyed["textcnn", "trec", "accuracy"], leaderboard.boards[-1].rows[0]
    assert list(row)[:6] == ["model", "dataset", "metric", "mean", "std", "seeds"]
    assert len(keyed) == len(rows) == 8 * 3
    figures = [float(row[name]) for name in ("mean", "std", "seeds", "ci_low", "ci_high", "published")]
    assert figures == pytest.approx([best.mean, best.std(), 3, best.low, best.high, 0.928], rel=1e-5)
    assert keyed["textcnn", "trec", "macro_f1"]["ci_low"] == keyed["majority", "trec", "accuracy"]["std"] == ""
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_duration_changes_its_unit_at_one():
    assert list(map(duration, [59.4, 59.6, 90, 3569, 3571])) == ["59 s", "1 min", "1.5 min", "59 min", "1 h"]


def test_markdown_shows_names_as_text(output):
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render((output / "leaderboard.md").read_text(encoding="utf-8"))
    assert "<b id" not in html
    assert "<td>=1+1 [red]&lt;b id=injected&gt;|\\x1b[2J $(touch x)</td>" in html
    assert html.count("<table>") == 6


def test_a_rows_command_runs_each_seed_with_its_arguments_intact(leaderboard, tmp_path):
    fake = tmp_path / "lt-run"
    fake.write_text('#!/bin/sh\nprintf "%s\\n" "$*"\n')
    fake.chmod(0o755)
    command = leaderboard.boards[-1].rows[1].command
    shown = subprocess.check_output(["/bin/sh", "-c", command], env={"PATH": str(tmp_path)}, cwd=tmp_path, text=True)
    assert shown.splitlines() == [f"fit --data.dataset {NAME} --seed_everything {seed}" for seed in range(3)]


@pytest.mark.slow
def test_the_page_in_a_browser(output, browser):  # noqa: F811
    open_page(browser, output / "leaderboard.html")
    board = browser.find_element("id", "board-3")

    def texts(selector):
        return [element.get_attribute("textContent") for element in board.find_elements("css selector", selector)]

    def click(text):
        board.find_element("xpath", f".//button[text()='{text}']").click()

    assert (browser.title, browser.find_elements("id", "injected")) == ("Leaderboard", [])
    assert texts(".matrix th[scope=row]")[:3] == list(LABELS)
    assert sum(int(cell or 0) for cell in texts("details[open] .matrix td")) == 3 * 500
    assert (len(texts(".scores .bar")), len(texts(".scores .seed")), len(texts(".scores .paper"))) == (3, 9, 1)
    assert len(texts(".curves polyline")) == 10
    assert texts(".costs figure:not([hidden]) .on-front text") == ["textcnn", "tfidf"]
    assert "Mistaken for" in browser.page_source and "Precision" in browser.page_source

    click("Training")  # As text, "3.3 min" would come before "9 s".
    assert [name[:5] for name in texts(".name b")] == ["major", "tfidf", "textc", "=1+1 "]
    click("Training")
    assert [name[:5] for name in texts(".name b")] == ["=1+1 ", "textc", "tfidf", "major"]
    click("Parameters")
    assert [figure.is_displayed() for figure in board.find_elements("css selector", ".costs figure")] == [0, 0, 1]
    browser.set_window_size(500, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_the_offline_wandb_run(runs, leaderboard, tmp_path, lt_run):
    code, _, err = lt_run("leaderboard", runs, "--output", tmp_path, "--wandb")
    (run,) = tmp_path.glob("wandb/offline-run-*")
    summary = subprocess.check_output([Path(sys.executable).with_name("wandb"), "leet", "summary", run], text=True)
    assert code == 0 and "A report needs a login" in err
    assert all(key in summary for key in ("trec/best_accuracy", "trec/scores_table", "trec/cost_table", "mean_rank"))
    table = json.loads(next(run.glob("files/media/table/trec/leaderboard_*.json")).read_text())
    shown = [dict(zip(table["columns"], row)) for row in table["data"]]
    assert [(row["model"], row["ci_low"]) for row in shown] == [(r.name, r.low) for r in leaderboard.boards[-1].rows]


@pytest.mark.slow
def test_with_a_login_a_report_is_saved(leaderboard, tmp_path, monkeypatch):
    reports = pytest.importorskip("wandb_workspaces.reports.v2")
    from unittest.mock import MagicMock

    run, saved = MagicMock(entity="team", project="text", id="abc123"), []
    run.settings.mode = "online"
    monkeypatch.setattr("lightning_text.training.tracking.open_run", lambda *args, **options: run)
    monkeypatch.setattr(reports.Report, "save", lambda report: saved.append(report._to_model()))
    monkeypatch.setattr(reports.Report, "url", "the report")
    wandb_summary.log_to_wandb(leaderboard, tmp_path)

    (report,) = saved
    spec = report.spec.model_dump_json(by_alias=True)
    assert (report.project.entity_name, report.project.name) == ("team", "text")
    assert "Kim 2014 Table 2" in spec
    grids = [block for block in json.loads(spec)["blocks"] if block["type"] == "panel-grid"]
    assert len(grids) == 3 and all("abc123" in json.dumps(grid["metadata"]["runSets"]) for grid in grids)
    tables = [key for key in run.log.call_args.args[0] if "/" in key]  # W&B keeps a chart's data as <key>_table.
    assert len(tables) == 9
    assert all(f'"{key}"' in spec if key.endswith("leaderboard") else f'"{key}_table"' in spec for key in tables)
