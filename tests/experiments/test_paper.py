"""The leaderboard's LaTeX tables and PDF plots."""

import re
import shutil
import string
import subprocess

import pytest

from lightning_text.experiments.leaderboard import build_leaderboard, write_leaderboard
from lightning_text.reports import latex
from tests.experiments.fake_runs import make_run, make_seeds

DATASET = "R&D 100% café"
NAMES = (r"\input{x} $#^~", "[a] b--c", "*\"q\" 'r' `s` <t|u>", "中 ð")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for name, skill in zip(NAMES, (0.9, 0.89, 0.6, 0.5)):
        make_seeds(root, "han", skill, dataset=DATASET, options={"n": name}, note={"name": name}, synthetic=True)
    for dataset in ("工单", "评论"):
        make_run(root, "tfidf", dataset=dataset)
    return root


@pytest.fixture(scope="module")
def leaderboard(runs):
    return build_leaderboard([runs])


def typeset(folder, name):
    """The text of a document that inputs this file, without its spaces."""
    if not all(map(shutil.which, ("pdflatex", "pdftotext"))):
        pytest.skip("needs pdflatex, with booktabs and lmodern, and pdftotext")
    preamble = r"\documentclass{article}\usepackage{booktabs,lmodern}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}\input{{{name}}}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    return "".join(subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=folder, text=True).split())


def test_the_tables_hold_the_scores_and_mark_the_best_and_its_equals(leaderboard, tmp_path):
    write_leaderboard(leaderboard, tmp_path)
    text = (tmp_path / "leaderboard.tex").read_text(encoding="utf-8")
    best, tied, behind, _ = leaderboard.boards[0].rows
    assert (tied.verdict, behind.verdict) == ("tied", "behind")
    assert rf"$\mathbf{{{best.mean:.3f}}} \pm {best.std():.3f}$ & $[{best.low:.3f}, {best.high:.3f}]$" in text
    assert rf"${tied.mean:.3f} \pm {tied.std():.3f}$\rlap{{$^\dagger$}} & -- & --" in text
    assert rf"${behind.mean:.3f} \pm {behind.std():.3f}$ & -- & --" in text
    assert re.findall(r"\\label{tab:(.*)}", text) == ["summary:1", "r-d-100-cafe", "dataset", "dataset-2"]
    assert text.lower().count("synthetic") == 2 and r"\input{x}" not in text
    assert not list(tmp_path.rglob("*.pdf"))


def test_a_dataset_has_the_name_that_a_suite_gave_it(tmp_path):
    make_run(tmp_path, "han", skill=0.9, dataset="train")
    make_run(tmp_path, "tfidf", skill=0.5, dataset="train", note={"name": "tfidf", "dataset": "Tickets"})
    make_run(tmp_path, "han", dataset="other")
    assert [board.name for board in build_leaderboard([tmp_path]).boards] == ["Tickets", "other"]


def test_a_long_table_goes_on_in_another_float():
    text = latex.table("t", "Title", "Caption", ["Model", "Score"], [(f"m{n}", ["1"]) for n in range(50)])
    assert re.findall(r"(?m)^m(\d+) &", text) == list(map(str, range(50)))
    assert len(set(re.findall(r"\\label{.*}", text))) == text.count(r"\toprule") == 2


@pytest.mark.slow
def test_names_are_typeset_as_text(leaderboard, tmp_path):
    write_leaderboard(leaderboard, tmp_path)
    shown = typeset(tmp_path, "leaderboard")
    for name in (DATASET, *NAMES[1:3], r"\input{x}$#", "[U+4E2D]ð"):
        assert name.replace(" ", "") in shown


@pytest.mark.slow
def test_any_character_compiles(tmp_path):
    codes = [*range(0x500), *range(0x1E00, 0x2200), 0x2423, 0x3008, 0xD800, 0xFB01, 0xFEFF, 0x1F600]
    names = ["".join(map(chr, codes[first : first + 40])) for first in range(0, len(codes), 40)]
    rows = [(name, ["1"]) for name in (*names, *string.punctuation)]
    table = latex.table("t", "Title", latex.escaped(string.punctuation + "é中"), ["Model", "Score"], rows)
    (tmp_path / "table.tex").write_text(latex.file_of([table]), encoding="utf-8")
    assert "[U+1F600]" in typeset(tmp_path, "table")


def test_plots_are_drawn_when_asked_for_and_then_kept_current(tmp_path, lt_run):
    runs, output = tmp_path / "runs", tmp_path / "out"
    for name, skill in (("$x^", 0.9), ("tfidf", 0.8)):
        make_run(runs, "han", 0, skill, dataset="../up", options={"n": name}, note={"name": name})
    code, _, err = lt_run("leaderboard", runs, "--output", output, "--pdf")
    plots = {path.name: path.read_bytes() for path in (output / "leaderboard_plots").iterdir()}
    assert code == 0 and "leaderboard_plots" in err
    assert plots.keys() == {f"up-{kind}.pdf" for kind in ("scores", "training-time", "prediction-time", "parameters")}
    assert all(pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in plots.values())

    shutil.rmtree(runs / "run-001")
    write_leaderboard(build_leaderboard([runs]), output)
    assert (output / "leaderboard_plots" / "up-scores.pdf").read_bytes() != plots["up-scores.pdf"]
