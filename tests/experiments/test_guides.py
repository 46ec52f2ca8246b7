"""The guides' commands, suite and LaTeX are run as they are written."""

import csv
import json
import re
import shutil
import subprocess

import pytest

from lightning_text import load
from lightning_text.text.disturbances import disturbed
from tests.conftest import ROOT
from tests.documents import follow

pytestmark = pytest.mark.slow


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)[1]


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_replace_a_model_in_production(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "docs/replacing.md", lt_run, tmp_path)
    assert "Passed" in printed["compare"] and "live does not know 'repairs'" in printed["compare"]
    assert re.search(r"Left out \d+ of the 550 rows", printed["compare"]) and printed["curl"][0]["label"] == "repairs"
    backwards = ["live", "--against", "candidate", "--data.dataset", "recent.csv", "--max_drop", 0.01]
    assert lt_run("compare", *backwards)[0] == 1


def test_make_a_papers_table(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, out = ROOT / "docs/paper.md", tmp_path / "runs/paper"
    (tmp_path / "paper.yaml").write_text(block(page, "yaml"))
    assert "Against fasttext (ngrams=1)" in follow(page, lt_run, tmp_path)["benchmark"]
    table = read(out / "leaderboard.csv")
    rows = {(row["model"], row["dataset"]): row for row in table if row["metric"] == "accuracy"}
    assert len(rows) == 4 * 3 and {row["seeds"] for row in rows.values()} == {"3"}

    (run,) = out.glob("*/fasttext_ngrams_1*-seed0")
    model, april = load(run), read(tmp_path / "april.csv")
    assert model.model.options["ngrams"] == 1
    own = [april[json.loads(line)["row"]] for line in (run / "predictions.jsonl").read_text().splitlines()]
    right = [model.predict(disturbed(row["text"], "typos", 0.5)) == row["label"] for row in own]
    assert f"0:{sum(right) / len(right):.6g} " in rows["fasttext (ngrams=1)", "Tickets: Typing errors"]["every_seed"]

    written = {path: path.stat().st_mtime_ns for path in out.glob("*/*/**/predictions.jsonl")}
    code, _, err = lt_run("benchmark", "--config", "paper.yaml", "--run_dir", out, "--wandb", "false")
    assert code == 0 and "Scoring" not in err and {path: path.stat().st_mtime_ns for path in written} == written
    assert lt_run("leaderboard", out, "--output", "again")[0] == 0 and read(tmp_path / "again/leaderboard.csv") == table
    for label in re.findall("`(tab:.*?)`", page.read_text()):
        assert rf"\label{{{label}}}" in (out / "leaderboard.tex").read_text()

    if not shutil.which("pdflatex"):
        pytest.skip("The rest needs pdflatex, with booktabs.")
    (tmp_path / "paper.tex").write_text(block(page, "latex"))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
