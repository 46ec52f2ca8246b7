"""A run folder of each released format must keep opening. Never regenerate a fixture: add a migration."""

import json
import shutil
from pathlib import Path

import pytest

import lightning_text
from lightning_text.experiments.leaderboard import build_leaderboard, write_leaderboard

FIXTURES = Path(__file__).parent / "fixtures"
RUN = FIXTURES / "format1"  # A small HAN on sample_documents, with the synthetic vectors beside it


def test_it_predicts_what_it_did():
    texts = ["We never booked the opera. We chose golf over pasta.", "zebra", "We booked the opera."]
    model = lightning_text.load(RUN)
    assert model.predict(texts) == ["sport", "sport", "music"]
    assert model.predict_proba(texts).max(1).tolist() == pytest.approx([0.92827, 0.59303, 0.77427], abs=1e-4)


@pytest.mark.slow
def test_it_is_scored_resumed_and_compared(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    recorded = json.loads((RUN / "result.json").read_text())
    code, out, _ = lt_run("test", "--ckpt_path", "format1")
    assert (code, json.loads(out)) == (0, pytest.approx(recorded["test"], abs=1e-4))
    write_leaderboard(build_leaderboard(["format1"]), tmp_path / "board")
    assert f"{recorded['test']['accuracy']:.3f}" in (tmp_path / "board/leaderboard.md").read_text()
    assert lt_run("fit", "--ckpt_path", "format1", "--trainer.max_epochs=4")[0] == 0
    assert json.loads(Path("format1/result.json").read_text())["epochs"] == 4
