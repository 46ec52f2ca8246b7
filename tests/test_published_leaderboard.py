"""The committed results, and the page that is made from them."""

import pytest

from benchmarks.leaderboard import merging, page, picture, results
from lightning_text.errors import UserError
from tests.experiments.fake_runs import make_run, make_seeds


def test_the_page_is_what_the_committed_results_give():
    assert page.PATH.read_text(encoding="utf-8") == page.render(results.tables()), "run `make leaderboard`"


def test_recording_replaces_only_the_models_that_were_run(tmp_path):
    path = tmp_path / "results.csv"
    make_seeds(tmp_path / "old", "han", 0.9, dataset="imdb")
    make_seeds(tmp_path / "old", "rnn", 0.95, dataset="trec")
    results.record([tmp_path / "old"], path)
    before = results.tables(path)
    make_seeds(tmp_path / "new", "rnn", 0.6, dataset="trec")
    make_seeds(tmp_path / "new", "textcnn", 0.9, dataset="trec")
    results.record([tmp_path / "new"], path)
    after = results.tables(path)
    assert after["imdb"] == before["imdb"]
    assert [(row["model"], row["seeds"], row["tuning_trials"]) for row in after["trec"]] == [
        ("textcnn", "3", "0"),
        ("rnn", "3", "0"),
    ]
    assert f"| 1 | textcnn | {float(after['trec'][0]['mean']):.3f} ± " in page.render(after)
    picture.draw(after, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def standings(folder, *batches, **changes):
    """Record each batch of models, by their skills, in turn. The last one gets the `changes`."""
    for number, skills in enumerate(batches, 1):
        for model, skill in skills.items():
            make_seeds(folder / str(number), model, skill, dataset="trec", **changes if number == len(batches) else {})
        results.record([folder / str(number)], folder / "results.csv")
    return [(row["rank"], row["model"], row["against_best"]) for row in results.tables(folder / "results.csv")["trec"]]


def test_rows_recorded_apart_are_compared_by_their_intervals_alone(tmp_path):
    old, new = {"han": 0.92, "rnn": 0.5}, {"leam": 0.93, "gru": 0.91}
    assert standings(tmp_path / "a", old, new) == [
        ("1", "leam", "best"),
        ("2", "han", "not tested"),
        ("3", "gru", "tied"),
        ("4", "rnn", "behind"),
    ]
    assert standings(tmp_path / "b", new, old) == standings(tmp_path / "c", old, new)


def test_a_verdict_goes_with_the_best_model_that_it_was_tested_against(tmp_path):
    found = standings(tmp_path, {"leam": 0.93, "han": 0.92, "gru": 0.91}, {"leam": 0.5})
    assert found == [("1", "han", "best"), ("2", "gru", "not tested"), ("3", "leam", "behind")]


def test_a_paired_loss_stands_when_the_intervals_overlap():
    def row(model, mean, against_best):
        basis = {"rank": 1, "data_fingerprint": "same", "metric": "accuracy", "p_holm": 0.01}
        return basis | {"model": model, "mean": mean, "ci_low": 0.8, "ci_high": 1, "against_best": against_best}

    new = [row("han", 0.94, "best"), row("gru", 0.93, "tied"), row("rnn", 0.9, "behind")]
    found = [(each["against_best"], each["p_holm"]) for each in merging.merged([row("bert", 0.95, "best")], new)]
    assert found == [("best", 0.01), ("not tested", None), ("not tested", None), ("behind", 0.01)]


@pytest.mark.parametrize(("tuned", "shared"), [(["han"], False), (["han", "rnn"], True)])
def test_a_table_claims_a_budget_only_if_most_models_had_it(tmp_path, tuned, shared):
    for model in ("han", "rnn", "gru"):
        make_seeds(tmp_path, model, 0.9, dataset="trec", note={"trials": 7} if model in tuned else None)
    results.record([tmp_path], tmp_path / "results.csv")
    text = page.render(results.tables(tmp_path / "results.csv"))
    assert ("Each model had 7 tuning trials" in text, "swept: 7 trials" in text) == (shared, not shared)


def test_rows_of_other_data_do_not_stay(tmp_path):
    assert standings(tmp_path, {"han": 0.9}, {"rnn": 0.5}, data_fingerprint="other") == [("1", "rnn", "best")]


def test_what_the_suites_name_and_the_results_lack_is_listed():
    lacking = results.missing({"sst2_phrases": [{"model": "textcnn"}], "imdb": results.tables()["imdb"]})
    assert (lacking["sst2_phrases"], len(lacking["wikiqa"]), "imdb" in lacking) == (["bilstm"], 32, False)


def test_phrase_training_is_a_dataset_of_its_own(tmp_path):
    make_run(tmp_path, "han", dataset="sst2", data={"phrases": True})
    results.record([tmp_path], tmp_path / "results.csv")
    assert list(results.tables(tmp_path / "results.csv")) == ["sst2_phrases"]


def test_a_suites_tuning_trials_do_not_stop_the_recording(tmp_path):
    make_seeds(tmp_path, "han", 0.9, dataset="trec")
    make_run(tmp_path / "tuning", "han", 9999, dataset="trec", test={})
    results.record([tmp_path], tmp_path / "results.csv")
    assert [row["seeds"] for row in results.tables(tmp_path / "results.csv")["trec"]] == ["3"]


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
