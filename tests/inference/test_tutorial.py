"""The tutorial's commands and Python are run as they are written."""

import csv
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from tests.browser import open_page

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.S | re.M)


@pytest.mark.slow
def test_the_tutorial(lt_run, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    printed = {}
    for line in "".join(blocks("bash")).replace("\\\n", "").splitlines():
        program, *argv = shlex.split(line)
        if program == "python":
            runpy.run_path(str(ROOT / argv[0]), run_name="__main__")
            continue
        code, out, err = lt_run(*argv)
        assert (program, code) == ("lt-run", 0), err
        printed.setdefault(argv[0], out)
    assert json.loads(printed["fit"])["test"]["accuracy"] > 0.9
    assert json.loads(printed["predict"])["label"] == "billing" and printed["explain"].startswith("delivery")

    with Path("predictions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["ticket"] for row in rows] == [f"T{number}" for number in range(2001, 2011)]
    assert [row["label"] for row in rows[:3]] == ["billing", "delivery", "account"]

    names = {}
    exec("".join(blocks("python")), names)
    assert names["labels"] == ["account", "repairs"] and Path("one.html").is_file()
    assert (ROOT / "docs" / re.search(r"!\[.*\]\((.*)\)", TUTORIAL)[1]).is_file()

    browser = request.getfixturevalue("browser")  # Last, so that the rest is checked without one too.
    open_page(browser, tmp_path / "why.html")
    assert [heading.text for heading in browser.find_elements("tag name", "h2")] == ["billing", "delivery"]
