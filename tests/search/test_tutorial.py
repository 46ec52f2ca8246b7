"""The tutorial's commands and Python are run as they are written, with the real encoder."""

import json

import pytest

from tests.conftest import ROOT
from tests.documents import follow, require_minilm


@pytest.mark.slow
def test_from_a_csv_to_a_served_search(lt_run, tmp_path, monkeypatch):
    require_minilm()
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "docs/search.md", lt_run, tmp_path)
    assert json.loads(printed["fit"])["test"]["recall_at_10"] == 1
    assert json.loads(printed["search"])["results"][0]["url"] == "/lamp/refund"
    assert [row["rank"] for row in printed["curl"]] == [1, 2, 3] and printed["curl"][0]["url"] == "/password"
