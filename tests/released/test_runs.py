"""A run folder of each released format must keep opening. Never regenerate a fixture: add a migration."""

import json
import shutil
from pathlib import Path

import pytest

import lightning_text
from lightning_text.experiments.leaderboard import build_leaderboard, write_leaderboard
from tests.released.stored import FIXTURES, RELEASES, assert_predicts, expected

EVERY_RUN = [
    pytest.param(release, name, id=f"{release.name}-{name}")
    for release in [*RELEASES, FIXTURES / "format2", FIXTURES / "format3"]
    for name in expected(release)["runs"]
]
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
    assert code == 0
    assert {key: json.loads(out)[key] for key in recorded["test"]} == pytest.approx(recorded["test"], abs=1e-4)
    write_leaderboard(build_leaderboard(["format1"]), tmp_path / "board")
    assert f"{recorded['test']['accuracy']:.3f}" in (tmp_path / "board/leaderboard.md").read_text()
    assert lt_run("fit", "--ckpt_path", "format1", "--trainer.max_epochs=4")[0] == 0
    assert json.loads(Path("format1/result.json").read_text())["epochs"] == 4


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def copied(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return expected(request.param)


@pytest.mark.parametrize(("release", "name"), EVERY_RUN)
def test_every_model_predicts_what_it_did(release, name):
    frozen = expected(release)
    assert_predicts(release / "runs" / name, frozen["texts"], frozen["runs"][name])


@pytest.mark.slow
def test_every_model_scores_what_it_did(copied, lt_run):
    for name in copied["runs"]:
        recorded = json.loads(Path("runs", name, "result.json").read_text())["test"]
        code, out, err = lt_run("test", "--ckpt_path", f"runs/{name}")
        assert code == 0, err
        assert {key: json.loads(out)[key] for key in recorded} == pytest.approx(recorded, abs=1e-4, rel=1e-4), name


@pytest.mark.slow
def test_an_unfinished_run_ends_as_it_would_have(copied, lt_run):
    assert_predicts("unfinished", copied["texts"], copied["unfinished"])
    code, _, err = lt_run("fit", "--ckpt_path", "unfinished")
    assert code == 0, err
    assert json.loads(Path("unfinished/result.json").read_text())["epochs"] == 4
    assert_predicts("unfinished/last.ckpt", copied["texts"], copied["resumed"], tolerance=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "epochs"), [("han", 5), ("elmo", 5), ("tfidf", 1)])
def test_a_finished_run_trains_on(copied, lt_run, name, epochs):
    code, _, err = lt_run("fit", "--ckpt_path", f"runs/{name}", "--trainer.max_epochs=5")
    assert code == 0, err
    assert json.loads(Path("runs", name, "result.json").read_text())["epochs"] == epochs


@pytest.mark.slow
def test_a_run_starts_another(copied, lt_run):
    frozen = ["--model.lr=0", "--model.embedding_lr=0", "--trainer.max_epochs=1", "--trainer.limit_train_batches=1"]
    code, _, err = lt_run("fit", "--init_from", "runs/textcnn_characters", *frozen, "--run_dir=next", "--wandb=false")
    assert code == 0, err
    assert "with 0 new words. New weights: none." in err
