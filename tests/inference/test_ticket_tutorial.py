"""The ticket tutorial's commands and Python are run as they are written, but for the server's port."""

import json
import shutil

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.documents import follow


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_from_a_table_to_a_server_that_declines(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "docs" / "tutorial-tickets.md", lt_run, tmp_path)
    answers = printed["curl"]

    assert json.loads(printed["fit"])["test"]["accuracy"] == pytest.approx(0.87, abs=0.02)
    before, after = pd.read_csv("table.csv"), pd.read_csv("corrected.csv")
    assert set(before.split[before.team != after.team]) == {"train"}
    refunds = before.body.str.contains("charged twice|invoice|refund|declined") & (before.split == "train")
    assert (after.team[refunds] != "billing").sum() <= 1 < 5 <= (before.team[refunds] != "billing").sum()

    report = json.loads(printed["calibrate"])["calibration"]
    assert report["test"]["precision"]["value"] > 0.94 and report["warnings"] == []
    assert report["test"]["coverage"]["value"] == pytest.approx(0.86, abs=0.05)
    assert [(answer["subject"], answer["abstain"]) for answer in answers] == [
        ("Faulty lamp", False),
        ("Help", True),
        ("Football", True),
    ]
    assert answers[0]["label"] == "returns"
