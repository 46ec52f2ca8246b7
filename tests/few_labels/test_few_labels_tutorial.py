"""The tutorial's commands are run as they are written, with the real encoder."""

import json

import pytest

from examples.make_inbox import messages
from lightning_text import Run, load
from tests.conftest import ROOT
from tests.documents import follow, require_minilm


@pytest.mark.slow
def test_from_label_names_to_a_served_model(lt_run, tmp_path, monkeypatch):
    require_minilm()
    monkeypatch.chdir(tmp_path)
    printed = follow(ROOT / "docs/few-labels.md", lt_run, tmp_path)
    assert json.loads(printed["predict"])["label"] == "late_delivery"
    assert printed["curl"][0]["label"] == "payment_problem"
    assert Run.at(tmp_path / "runs/round2").result["rows"] == {"train": 40, "val": 0, "test": 0}
    texts, labels = zip(*list(messages().items())[::3])
    first, last = (sum(map(str.__eq__, load(run).predict(texts), labels)) for run in ("runs/names", "bundle"))
    assert first < last and last > 0.9 * len(texts)
