"""The committed results, and the page that is made from them."""

import gzip
import json
import shutil

import pytest

from benchmarks.leaderboard import advice, costs, page, picture, results, stored, training
from benchmarks.leaderboard.datasets import DATASETS, planned
from lightning_text.errors import UserError
from lightning_text.experiments.executors import open_executor
from lightning_text.experiments.leaderboard import build_leaderboard
from lightning_text.experiments.runner import train_or_resume
from lightning_text.experiments.suite.folder import save_records
from lightning_text.experiments.suite.plan import Plan
from lightning_text.experiments.suite.spec import Layer, load_suite
from lightning_text.experiments.suite.trainings import Training
from tests.experiments.fake_runs import make_run
from tests.experiments.test_suite import write_suite

MODELS = {"han": {}, "rnn": {}, "leam": {"teacher": "han"}}


class Board:
    """A leaderboard of one dataset in a folder, with synthetic runs."""

    def __init__(self, folder, dataset="trec", models=MODELS, **options):
        self.folder, self.dataset, self.options = folder, dataset, options | {"wandb": False}
        self.runs, self.kept, self.csv = folder / "runs", folder / "kept", folder / "results.csv"
        self.plan(models)

    def plan(self, models):
        suite = load_suite(write_suite(self.folder, datasets=[self.dataset], models=models, seeds=2))
        self.table = {entry.name: entry for entry in Plan(suite, Layer(set=self.options)).entries}
        self.entries = {self.dataset: self.table}

    def run(self, model, skill=None, seeds=(0, 1), **changes):
        """With no `skill`, it really trains."""
        save_records([self.table[model]], self.runs)
        for each in (Training(self.table[model], seed, None, self.runs) for seed in seeds):
            if skill is None:
                train_or_resume(each.settings(), each.folder)
            else:
                make_run(self.runs, model, each.seed, skill, dataset=self.dataset, folder=each.name, **changes)
            each.write_note()

    def finished(self):
        return training.finished(self.entries, [self.runs])

    def record(self):
        runs = {entry: [each.folder for each in seeds.values()] for entry, seeds in self.finished().items()}
        stored.record(self.dataset, runs, self.kept)
        results.update(self.entries, self.csv, self.kept)
        return self.rows()

    def rows(self, status=results.CURRENT):
        return {row["model"]: row for row in results.tables(status, self.csv).get(self.dataset, [])}

    def lacking(self):
        waiting = training.lacking(self.entries, self.finished(), self.runs, self.kept)
        return [(each.entry.name, each.seed) for each in waiting if not each.entry.baseline]


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def test_the_page_is_what_the_committed_results_give():
    assert page.PATH.read_text(encoding="utf-8") == page.render(), "run `make leaderboard`"


@pytest.mark.slow
def test_no_row_of_an_earlier_recipe_is_shown_as_todays():
    shown = results.tables()
    for dataset, entries in planned(shown).items():
        rows = stored.read(dataset)
        current = {name for name, entry in entries.items() if stored.is_current(rows.get(name), entry)}
        assert current == {row["model"] for row in shown[dataset]}, "run `make leaderboard`"


def test_every_ranked_row_has_an_interval_a_test_and_a_cost():
    needed = ("ci_low", "ci_high", "against_best", "bundle_milliseconds", "bundle_megabytes")
    rows = [row for table in results.tables().values() for row in table]
    lacking = [(row["dataset"], row["model"]) for row in rows if not all(map(row.get, needed))]
    assert rows and not lacking, "run `python -m benchmarks.leaderboard --time`"


def test_the_kept_results_are_small():
    assert {file.name.removesuffix(".json.gz") for file in stored.FOLDER.iterdir()} <= DATASETS.keys()
    assert sum(file.stat().st_size for file in stored.FOLDER.iterdir()) < 2e6


def test_a_new_row_is_tested_against_one_whose_runs_are_gone(board):
    board.run("han", 0.9)
    board.record()
    board.runs.rename(board.folder / "gone")
    board.run("rnn", 0.86)
    rows = board.record()
    (together,) = build_leaderboard([board.runs, board.folder / "gone"]).boards
    assert list(rows) == [row.name for row in together.rows] == ["han", "rnn"]
    for row in together.rows:
        found = [float(rows[row.name][name]) for name in ("mean", "ci_low", "ci_high", "p_holm")]
        assert found == pytest.approx([row.mean, row.low, row.high, row.p_value], rel=1e-5)
    picture.draw(results.tables(path=board.csv), board.folder / "picture.png")
    assert (board.folder / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_only_what_is_missing_is_trained_and_a_student_brings_its_teacher(board):
    board.run("han", 0.9)
    board.run("rnn", 0.8, seeds=[0])
    assert board.lacking() == [("leam", 0), ("rnn", 1), ("leam", 1)]
    board.record()
    shutil.rmtree(board.runs)
    assert board.lacking() == [("han", 0), ("leam", 0), ("rnn", 1), ("leam", 1)]
    board.run("rnn", 0.8, seeds=[1])
    assert board.record()["rnn"]["seeds"] == "2"


def test_a_changed_recipe_outdates_its_row_until_it_is_run_again(board):
    board.run("han", 0.9)
    board.run("rnn", 0.95)
    old = float(board.record()["rnn"]["mean"])
    board.plan({"han": {}, "rnn": {"set": {"model.lr": 0.5}}})
    assert [(name, row["against_best"]) for name, row in board.record().items()] == [("han", "best")]
    text = page.render(board.csv)
    assert f"**Outdated** (accuracy): `rnn` {old:.3f}." in text and "| rnn" not in text
    assert board.lacking() == [("rnn", 0), ("rnn", 1)]
    board.run("rnn", 0.5, seeds=[1])
    assert (board.record()["rnn"]["seeds"], board.rows(results.OUTDATED)) == ("1", {})


def test_rows_of_other_data_are_never_paired(board):
    board.run("han", 0.9)
    board.record()
    board.run("rnn", 0.5, data_fingerprint="other")
    with pytest.raises(UserError, match="different versions of the data"):
        board.record()
    for each in board.finished()[board.table["han"]].values():
        shutil.rmtree(each.folder)
    assert (list(board.record()), list(board.rows(results.OUTDATED))) == (["rnn"], ["han"])


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["sample_multilabel", "sample_similarity"])
def test_a_score_that_needs_the_labels_takes_them_from_the_dataset(tmp_path, dataset):
    board = Board(tmp_path, dataset, ["tfidf"])
    board.run("tfidf", seeds=[0])
    row, (expected,) = board.record()["tfidf"], build_leaderboard([board.runs]).boards[0].rows
    assert [float(row["ci_low"]), float(row["ci_high"])] == pytest.approx([expected.low, expected.high], abs=1e-4)
    (seed,) = json.loads(gzip.decompress((board.kept / f"{dataset}.json.gz").read_bytes()))["tfidf"]["seeds"].values()
    assert list(seed["predictions"]) in (["labels"], ["score"]) and "outcomes" not in seed


@pytest.mark.slow
def test_a_row_is_timed_after_its_runs_are_gone(tmp_path):
    board = Board(tmp_path, "sample_sentences", {"fasttext": {"set": {"model.buckets": 2000}}})
    board.run("fasttext", seeds=[0])
    board.record()
    shutil.rmtree(board.runs)
    costs.measure(board.entries, board.finished(), tmp_path / "bundles", True, board.kept)
    row = board.record()["fasttext"]
    assert float(row["bundle_milliseconds"]) > 0 and float(row["bundle_megabytes"]) > 0


@pytest.mark.slow
def test_a_search_and_its_reranker_are_trained_tested_and_timed(tmp_path):
    small = {"model.embedding_dim": 16, "trainer.max_epochs": 1}
    models = {"bm25": {"seeds": 1}, "anmm1": {"first_stage": "bm25", "seeds": 1, "set": small}}
    board = Board(tmp_path, "sample_qa", models, **{"data.task": "retrieval"})
    with open_executor() as executor:
        training.train(training.lacking(board.entries, board.finished(), board.runs, board.kept), board.runs, executor)
    board.record()
    costs.measure(board.entries, board.finished(), tmp_path / "bundles", True, board.kept)
    rows = board.record()
    assert {row["metric"] for row in rows.values()} == {"mrr"} and board.lacking() == []
    assert float(rows["anmm1"]["bundle_megabytes"]) > float(rows["bm25"]["bundle_megabytes"]) > 0


def test_the_advice_goes_by_validation_and_latency():
    def row(model, val, test, milliseconds):
        facts = {"metric": "accuracy", "train_rows": 5000, "baseline": str(model in ("tfidf", "majority"))}
        return facts | {"model": model, "val_mean": val, "mean": test, "bundle_milliseconds": milliseconds}

    rows = [
        row("lucky", 0.8, 0.99, 2),
        row("bert", 0.95, 0.94, 9),
        row("han", 0.9, 0.9, 2),
        row("untimed", 0.91, 0.9, ""),
    ]
    rows += [row("tfidf", 0.7, 0.7, 0.5), row("majority", 0.75, 0.75, 0.1)]
    (line,) = advice.table({"trec": rows}, {"trec": 2}).rows
    assert line[3:] == ["bert: 0.940, 9 ms", "han: 0.900, 2 ms", *["tfidf: 0.700, 0.5 ms"] * 2, "6 of 8"]


@pytest.mark.parametrize(
    ("gap", "verdict"), [(-0.016, "missed"), (-0.014, "within"), (0.014, "within"), (0.02, "above")]
)
def test_a_miss_is_called_a_miss(gap, verdict):
    assert page.verdict(gap) == verdict
