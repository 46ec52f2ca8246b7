"""Which runs are pooled, ranked, left out, or shown beside a published score."""

import json
import shutil
import statistics
import subprocess
import sys

import pytest

from lightning_text.errors import UserError
from lightning_text.experiments.leaderboard import build_leaderboard
from lightning_text.reports.geometry import pareto_front
from tests.experiments.fake_runs import make_run, make_seeds


def only_board(folder, **options):
    (board,) = build_leaderboard([folder], **options).boards
    return board


def test_seeds_are_pooled_and_models_ranked(tmp_path):
    folders = make_seeds(tmp_path, "han", 0.9)
    make_seeds(tmp_path, "textcnn", 0.89)
    make_seeds(tmp_path, "tfidf", 0.6)
    board = only_board(tmp_path)
    values = [json.loads((folder / "result.json").read_text())["test"]["accuracy"] for folder in folders]
    han = next(row for row in board.rows if row.name == "han")
    assert (han.values(), han.mean, han.std()) == (values, statistics.fmean(values), statistics.stdev(values))
    assert han.low < han.mean < han.high
    assert [(row.rank, row.verdict) for row in board.rows] == [(1, "best"), (2, "tied"), (3, "behind")]
    assert board.rows[2].tags == ["baseline"]
    assert board.notes == []


def test_the_choice_is_made_on_validation(tmp_path):
    make_run(tmp_path, "han", skill=0.9, val={"accuracy": 0.7})
    make_run(tmp_path, "textcnn", skill=0.7, val={"accuracy": 0.8})
    make_run(tmp_path, "rnn", skill=0.5, val={"accuracy": 1.0}, scored_rows={"val": 3, "test": 300})
    board = only_board(tmp_path)
    assert (board.rows[0].name, board.choice.name, board.rows[2].val()) == ("han", "textcnn", None)
    assert "does not cover variance between seeds: han, textcnn, rnn" in board.notes[0]


@pytest.mark.parametrize(
    ("kind", "labels", "metrics"),
    [
        ("single", "ab", ["accuracy", "f1", "macro_f1", "micro_f1"]),
        ("multi", "abcd", ["micro_f1", "macro_f1", "accuracy"]),
        ("qa", "01", ["map", "mrr", "p_at_1"]),
    ],
)
def test_every_metric_is_scored_again_as_it_was_recorded(tmp_path, kind, labels, metrics):
    make_run(tmp_path, "han", kind=kind, labels=labels)
    assert only_board(tmp_path).metric == metrics[0]
    for metric in metrics:  # A run whose predictions gave another value would be left out.
        board = only_board(tmp_path, metric=metric)
        assert (board.metric, board.examples) == (metric, 60 if kind == "qa" else 300)


def test_other_configs_are_other_rows(tmp_path):
    make_run(tmp_path, "textcnn", 0, options={"variant": "static"})
    make_run(tmp_path, "textcnn", 1, options={"variant": "static"}, trainer={"enable_progress_bar": False})
    make_run(tmp_path, "textcnn", 2, options={"variant": "rand"})
    make_run(tmp_path, "textcnn", 3, options={"variant": "rand"}, trainer={"max_epochs": 1})
    assert {row.name: len(row.runs) for row in only_board(tmp_path).rows} == {
        "textcnn (variant=static, max_epochs=5)": 2,
        "textcnn (variant=rand, max_epochs=5)": 1,
        "textcnn (variant=rand, max_epochs=1)": 1,
    }


def test_paths_do_not_part_runs_but_other_vectors_do(tmp_path):
    for seed, (folder, coverage) in enumerate([("/here", 0.9), ("/there", 0.9), ("/other", 0.7)]):
        data = {"dataset": f"{folder}/toy.csv", "vectors": f"{folder}/v.txt"}
        make_run(tmp_path, "han", seed, data=data, vector_coverage=coverage)
    assert sorted(len(row.runs) for row in only_board(tmp_path).rows) == [1, 2]


def test_other_data_is_another_board(tmp_path):
    make_run(tmp_path, "han", 0)
    make_run(tmp_path, "han", 1, data={"phrases": True}, data_fingerprint="other")
    assert [board.name for board in build_leaderboard([tmp_path]).boards] == ["toy", "toy (phrases)"]


def test_a_seed_counts_once_whatever_it_scored(tmp_path):
    first = make_run(tmp_path, "han", skill=0.5)
    make_run(tmp_path, "han", skill=0.9)
    leaderboard = build_leaderboard([tmp_path, first])
    assert [run.folder for run in leaderboard.boards[0].rows[0].runs] == [first]
    assert [entry.reason for entry in leaderboard.unranked] == [f"Seed 0 is already counted, in {first}."]


@pytest.mark.parametrize(
    ("changes", "file", "content", "reason"),
    [
        ({"test": {}}, None, None, "No test score"),
        ({"scored_rows": {"val": 100, "test": 64}}, None, None, "Only 64 of the 300 test rows"),
        ({"test": {"accuracy": 0.99}}, None, None, "does not give the recorded test accuracy"),
        ({"format": 99}, None, None, "has format 99"),
        ({"val": None}, None, None, "no usable 'val'"),
        ({"note": {"name": "han", "error": "No memory."}}, "result.json", None, "Failed: No memory."),
        ({}, "result.json", None, "Not finished"),
        ({}, "result.json", "[1", "result.json is damaged"),
        ({}, "config.yaml", ": : [", "Cannot read config.yaml"),
        ({}, "predictions.jsonl", None, "Cannot read predictions.jsonl"),
        ({}, "predictions.jsonl", '{"row": 0', "is damaged"),
        ({}, "predictions.jsonl", "", "predictions.jsonl"),
    ],
)
def test_an_unsound_run_is_listed_but_not_ranked(tmp_path, changes, file, content, reason):
    make_run(tmp_path, "textcnn")
    folder = make_run(tmp_path, "han", **changes)
    if file:
        (folder / file).unlink() if content is None else (folder / file).write_text(content)
    leaderboard = build_leaderboard([tmp_path])
    assert [row.name for row in leaderboard.boards[0].rows] == ["textcnn"]
    assert [(entry.folder, reason in entry.reason) for entry in leaderboard.unranked] == [(folder, True)]


def test_nothing_to_rank_is_an_error(tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        build_leaderboard([tmp_path / "missing"])
    make_run(tmp_path, "han", test={})
    with pytest.raises(UserError, match=r"no finished run.*--test false"):
        build_leaderboard([tmp_path])


def test_folds_are_joined_only_when_all_are_there(tmp_path):
    folders = [
        make_run(tmp_path, "textcnn", skill=0.6 + fold / 50, dataset="mr", rows=40, **changes)
        for fold in range(10)
        for changes in [{"data": {"folds": 10, "fold": fold}, "options": {"variant": "rand"}}]
    ]
    board = only_board(tmp_path)
    scores = [json.loads((folder / "result.json").read_text())["test"]["accuracy"] for folder in folders]
    assert (board.examples, len(board.rows[0].runs)) == (400, 1)
    assert board.rows[0].mean == pytest.approx(statistics.fmean(scores))
    assert [each.value for each in board.rows[0].published] == [0.761]
    assert board.rows[0].command.startswith("for fold in 0 1 2 3 4 5 6 7 8 9; do lt-run fit")

    shutil.rmtree(folders[-1])
    boards = build_leaderboard([tmp_path]).boards
    assert [board.name for board in boards] == [f"mr (fold={fold})" for fold in range(9)]
    assert boards[0].rows[0].published == []
    assert any("fold 0 alone" in note for note in boards[0].notes)


KIM = {"model": "textcnn", "dataset": "trec", "rows": 500, "options": {"variant": "static"}, "data": {"vectors": "v"}}


@pytest.mark.parametrize(
    ("changes", "published"),
    [
        ({}, [0.928]),
        ({"options": {"variant": "non_static"}}, [0.936]),
        ({"data": {}}, []),  # With no vectors it is not the static variant.
        ({"options": {"variant": "static", "elmo": "pretrain"}}, []),
        ({"data": {"vectors": "v", "dataset": "/mine/trec.csv"}}, []),
        ({"data": {"vectors": "v", "val_fraction": 0.5}}, []),
        ({"partial": ["train"]}, []),
        ({"trainer": {"limit_train_batches": 1}}, []),
        ({"dataset": "sst2", "rows": 1821}, []),
        ({"dataset": "sst2", "rows": 1821, "data": {"vectors": "v", "phrases": True}}, [0.868]),
        ({"dataset": "mr"}, []),
        ({"model": "han", "dataset": "imdb", "options": {"pooling": "att", "cell": "gru"}}, []),
        ({"model": "bilstm", "options": {"layers": 1, "pooling": "last"}}, [0.93, 0.93]),
        ({"model": "bert", "options": {"encoder": "google-bert/bert-base-uncased", "freeze_encoder": False}}, []),
        ({"model": "ap_cnn", "dataset": "wikiqa", "kind": "qa", "rows": 2351}, [0.6886, 0.6957]),
        ({"model": "ap_cnn", "dataset": "trecqa_clean", "kind": "qa", "rows": 1442}, []),  # Theirs is TRAIN-ALL.
    ],
)
def test_a_published_score_needs_the_same_data_protocol_and_variant(tmp_path, changes, published):
    make_run(tmp_path, **KIM | changes)
    assert [each.value for each in only_board(tmp_path).rows[0].published] == published


def test_mean_rank_is_over_the_datasets_that_all_ran(tmp_path):
    skills = {"one": {"a": 0.9, "b": 0.7, "c": 0.5, "d": 1}, "two": {"a": 0.7, "b": 0.9, "c": 0.5}, "x": {"c": 0.9}}
    skills["three"] = {"a": 1, "b": 0.5, "c": 1}
    for dataset, models in skills.items():
        for model, skill in models.items():
            make_run(tmp_path, model, skill=skill, dataset=dataset)
    overall = build_leaderboard([tmp_path]).overall
    assert (overall.datasets, overall.left_out) == (["one", "three", "two"], ["d"])
    assert overall.ranks == {"a": [1, 1.5, 2], "b": [2, 3, 1], "c": [3, 1.5, 3]}


def test_the_pareto_front():
    assert pareto_front([(5, 0.9), (1, 0.5), (2, 0.5), (3, 0.8), (3, 0.7), (9, 0.85), (5, 0.9)]) == [1, 3, 0, 6]


@pytest.mark.slow
def test_a_leaderboard_does_not_import_torch(tmp_path):
    make_run(tmp_path, "han")
    script = "import sys; from lightning_text.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "leaderboard", tmp_path, "--output", tmp_path], check=True)


@pytest.mark.parametrize(("note", "teacher"), [({"name": "student"}, "bert_small"), (None, "bert")])
def test_a_suites_student_names_its_teacher_as_the_suite_does(tmp_path, note, teacher):
    make_run(tmp_path, "bert", folder="first", note={"name": "bert_small"})
    student = make_run(tmp_path, "piece_cnn", note=note, teacher={"model": "bert"})
    with (student / "config.yaml").open("a") as config:
        config.write("teacher: before/the/move/first\n")
    (board,) = build_leaderboard([tmp_path]).boards
    assert {row.teacher for row in board.rows} == {"", teacher}
