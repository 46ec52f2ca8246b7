import json
import shutil

import pytest

from tests.conftest import ROOT
from tests.documents import follow


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_both_paths_of_the_readme(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "README.md", lt_run, tmp_path)
    assert json.loads(printed["fit"])["test"]["accuracy"] > 0.9
    assert all(model in printed["benchmark"] for model in ("fasttext", "han", "tfidf"))
    assert json.loads(printed["auto"])["fast"]["test"]["accuracy"] > 0.9
    assert printed["curl"][0]["label"] == "billing"
