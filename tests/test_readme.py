import json
import shutil
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.documents import follow, steps


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_both_paths_of_the_readme(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "README.md", lt_run, tmp_path)
    assert json.loads(printed["fit"])["test"]["accuracy"] > 0.9
    assert all(model in printed["benchmark"] for model in ("fasttext", "han", "tfidf"))
    assert json.loads(printed["auto"])["fast"]["test"]["accuracy"] > 0.9
    assert printed["curl"][0]["label"] == "billing"


def test_no_two_pages_make_the_same_folder():
    """`fit` and `export` overwrite nothing, and a reader follows one page after another in the same place."""
    pages = defaultdict(set)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for program, argv in steps(page):
            for flag, value in pairwise(argv) if program == "lt-run" else ():
                if flag == "--run_dir" or (flag == "--output" and not Path(value).suffix):
                    pages[value].add(argv[0] if argv[0] == "auto" else page.name)  # A search goes on in its folder.
    assert pages["runs/tickets"] == {"tutorial.md"}
    assert {folder: names for folder, names in pages.items() if len(names) > 1} == {}
