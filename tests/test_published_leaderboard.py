"""The committed results, and the page that is made from them."""

import pytest

from benchmarks.leaderboard import page, picture, results
from lightning_text.errors import UserError
from tests.experiments.fake_runs import make_run, make_seeds


def test_the_page_is_what_the_committed_results_give():
    assert page.PATH.read_text(encoding="utf-8") == page.render(results.tables()), "run `make leaderboard`"


def test_recording_replaces_only_the_datasets_that_were_run(tmp_path):
    path = tmp_path / "results.csv"
    make_seeds(tmp_path / "old", "han", 0.9, dataset="imdb")
    make_seeds(tmp_path / "old", "leam", 0.9, dataset="trec")
    results.record([tmp_path / "old"], path)
    before = results.tables(path)
    make_seeds(tmp_path / "new", "rnn", 0.6, dataset="trec")
    make_seeds(tmp_path / "new", "textcnn", 0.9, dataset="trec")
    results.record([tmp_path / "new"], path)
    after = results.tables(path)
    assert after["imdb"] == before["imdb"]
    assert [(row["model"], row["seeds"], row["tuning_trials"]) for row in after["trec"]] == [
        ("textcnn", "3", "10"),
        ("rnn", "3", "0"),
    ]
    assert f"| 1 | textcnn | {float(after['trec'][0]['mean']):.3f} ± " in page.render(after)
    picture.draw(after, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_what_the_suites_name_and_the_results_lack_is_listed():
    lacking = results.missing({"sst2_phrases": [{"model": "textcnn"}], "imdb": results.tables()["imdb"]})
    assert (lacking["sst2_phrases"], len(lacking["wikiqa"]), "imdb" in lacking) == (["bilstm"], 32, False)


def test_phrase_training_is_a_dataset_of_its_own(tmp_path):
    make_run(tmp_path, "han", dataset="sst2", data={"phrases": True})
    results.record([tmp_path], tmp_path / "results.csv")
    assert list(results.tables(tmp_path / "results.csv")) == ["sst2_phrases"]


def test_an_unfinished_run_stops_the_recording(tmp_path):
    make_run(tmp_path, "han", 0)
    (make_run(tmp_path, "han", 1) / "result.json").unlink()
    with pytest.raises(UserError, match="Nothing was recorded"):
        results.record([tmp_path], tmp_path / "results.csv")
    assert not (tmp_path / "results.csv").exists()


@pytest.mark.parametrize(
    ("gap", "verdict"), [(-0.016, "missed"), (-0.014, "within"), (0.014, "within"), (0.02, "above")]
)
def test_a_miss_is_called_a_miss(gap, verdict):
    assert page.verdict(gap) == verdict
