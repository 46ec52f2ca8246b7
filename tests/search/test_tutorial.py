"""The tutorial's commands and Python are run as they are written, with the real encoder."""

import json

import pytest

from lightning_text import UserError
from lightning_text.experiments.auto.recipes import MINILM
from lightning_text.pretrained.hub_encoder import fetch_files
from tests.conftest import ROOT
from tests.documents import follow


@pytest.mark.slow
def test_from_a_csv_to_a_served_search(lt_run, tmp_path, monkeypatch):
    try:
        fetch_files(MINILM)
    except UserError:
        pytest.skip(f"needs {MINILM}, from the Hugging Face Hub or its cache")
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "docs/search.md", lt_run, tmp_path)
    assert json.loads(printed["fit"])["test"]["recall_at_10"] == 1
    assert json.loads(printed["search"])["results"][0]["url"] == "/lamp/refund"
    assert [row["rank"] for row in printed["curl"]] == [1, 2, 3] and printed["curl"][0]["url"] == "/password"
