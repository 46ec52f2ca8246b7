from collections import Counter
from functools import partial

import pyarrow as pa
import pytest

from lightning_text.data.carving import check_options, complete
from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError


def table(labels, groups=None, prefix=""):
    columns = {"text": [f"{prefix}{i}" for i in range(len(labels))], "label": labels}
    return pa.table(columns | ({"group": groups} if groups else {}))


def shuffled(labels, groups=None, task="classification", dataset="mr", **options):
    """Built-in data is carved in exact shares."""
    return complete(Corpus("data", task, [], {"train": table(labels, groups)}), Source(dataset, **options)).splits


@pytest.fixture(params=["mr", "own.csv"])
def carve(request):
    return partial(shuffled, dataset=request.param)


def column(splits, name):
    return {split: rows[name].to_pylist() for split, rows in splits.items()}


def test_carving_is_a_stratified_partition():
    splits = shuffled([0] * 700 + [1] * 250 + [2] * 50, val_fraction=0.2)
    assert sorted(int(text) for texts in column(splits, "text").values() for text in texts) == list(range(1000))
    assert Counter(column(splits, "label")["test"]) == {0: 70, 1: 25, 2: 5}
    assert Counter(column(splits, "label")["val"]) == {0: 140, 1: 50, 2: 10}


def test_the_split_seed_decides(carve):
    first, again, other = (carve([0, 1] * 50, split_seed=seed) for seed in (0, 0, 1))
    assert first == again != other


def test_test_rows_do_not_depend_on_the_val_fraction(carve):
    assert carve([0, 1] * 50)["test"] == carve([0, 1] * 50, val_fraction=0.3)["test"]


@pytest.mark.parametrize(
    "options", [{"val_fraction": 0.4, "test_fraction": 0.4}, {"folds": 2}, {"folds": 2, "fold": 1}]
)
def test_a_class_with_one_example_stays_in_train(carve, options):
    assert set(column(carve([0] * 30 + [1, 2, 3], **options), "label")["train"]) == {0, 1, 2, 3}


@pytest.mark.parametrize("seed", range(5))
def test_rare_labels_of_multilabel_rows_reach_every_split(seed):
    labels = column(shuffled([[0]] * 150 + [[0, 1]] * 10 + [[]] * 39 + [[0, 2]], split_seed=seed), "label")
    assert [rows.count([0, 1]) for rows in labels.values()] == [8, 1, 1]
    assert [0, 2] in labels["train"]


def test_groups_stay_whole_and_a_huge_one_stays_in_train():
    groups = ["huge"] * 100 + [f"g{i // 4}" for i in range(100)]
    found = column(shuffled([0, 1] * 100, groups), "group")
    assert sum(len(set(names)) for names in found.values()) == 26
    assert "huge" in found["train"] and len(found["test"]) == 20


def test_rows_without_a_group_move_alone():
    assert len(shuffled([0, 1] * 50, ["a"] + [None] * 99)["test"]) == 10


@pytest.mark.parametrize("seed", range(5))
def test_every_qa_split_has_an_answered_question(carve, seed):
    splits = carve([1, 0] * 3 + [0, 0] * 9, [f"q{i // 2}" for i in range(24)], "qa", split_seed=seed)
    assert [sum(labels) for labels in column(splits, "label").values()] == [1, 1, 1]
    assert sum(len(set(names)) for names in column(splits, "group").values()) == 12


def test_tiny_data_gets_all_splits_or_an_error(carve):
    assert [len(rows) for rows in carve([0, 0, 1, 1]).values()] == [2, 1, 1]
    with pytest.raises(UserError, match="too few rows to carve a val split"):
        carve([0, 0, 1])
    with pytest.raises(UserError, match="too few groups"):
        carve([0, 1] * 9, ["same"] * 18)
    with pytest.raises(UserError, match="fewer folds"):
        carve([0, 0, 1, 1], folds=5)


def test_unlabelled_text_is_carved():
    corpus = Corpus("data", "text", [], {"train": table([0] * 50).drop_columns("label")})
    assert [len(rows) for rows in complete(corpus, Source("mr")).splits.values()] == [40, 5, 5]


def test_given_splits_are_kept_and_test_can_be_left_out(carve):
    given = {"train": table([0, 1] * 10), "test": table([0, 1], prefix="t")}
    assert complete(Corpus("data", "classification", [], given), Source("data")).splits["test"] == given["test"]
    assert list(carve([0, 1] * 10, test_fraction=0)) == ["train", "val"]


def test_folds_test_every_row_once(carve):
    folds = [carve([0] * 80 + [1] * 20, folds=5, fold=fold) for fold in range(5)]
    assert sorted(int(text) for splits in folds for text in splits["test"]["text"].to_pylist()) == list(range(100))
    for splits in folds:
        assert Counter(splits["test"]["label"].to_pylist()) == {0: 16, 1: 4}
        assert len({text for texts in column(splits, "text").values() for text in texts}) == 100
        assert 3 <= len(splits["val"]) <= 13


@pytest.mark.parametrize(
    "options",
    [
        {"val_fraction": 1},
        {"test_fraction": 1},
        {"split_seed": -1},
        {"folds": 1},
        {"fold": 2},
        {"fold": 3, "folds": 3},
        {"phrases": True, "folds": 3},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(UserError, match=f"^--data.{next(iter(options))} "):
        check_options(Source("data", **options))


def texts_of(corpus):
    return {name: set(table["text"].to_pylist()) for name, table in corpus.splits.items()}


@pytest.fixture
def numbered(tmp_path):
    rows = (f"text {row},{'rare' if row == 7 else 'ab'[row % 4 == 0]}\n" for row in range(400))
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(rows))
    return str(tmp_path / "rows.csv")


def test_validation_folds_cover_train_and_leave_test_alone(numbered):
    usual = texts_of(load_corpus(Source(numbered)))
    folds = [texts_of(load_corpus(Source(numbered, val_folds=3, fold=fold))) for fold in range(3)]
    pooled = usual["train"] | usual["val"]
    assert all(fold["test"] == usual["test"] and fold["train"] == pooled - fold["val"] for fold in folds)
    assert sorted(text for fold in folds for text in fold["val"]) == sorted(pooled - {"text 7"})
    with pytest.raises(UserError, match="cannot go with"):
        load_corpus(Source(numbered, val_folds=3, folds=3))


def test_a_sample_keeps_every_label_its_places_and_the_same_held_out_rows(numbered):
    whole = load_corpus(Source(numbered))
    small, larger = (load_corpus(Source(numbered, max_train_rows=rows, max_held_out_rows=20)) for rows in (40, 100))
    assert [len(table) for table in small.splits.values()] == [40, 20, 20]
    assert all(texts <= texts_of(whole)[name] for name, texts in texts_of(small).items())
    assert texts_of(small)["val"] == texts_of(larger)["val"]
    assert set(small.splits["train"]["label"].to_pylist()) == {0, 1, 2}
    assert [f"text {row}" for row in small.places["val"]["row"].to_pylist()] == small.splits["val"]["text"].to_pylist()
    assert len({whole.fingerprint, small.fingerprint, larger.fingerprint}) == 3
    assert small.partial == ["train", "val", "test"]
    assert load_corpus(Source(numbered, max_train_rows=1000)).fingerprint == whole.fingerprint


def test_a_huge_group_of_a_users_file_stays_in_train():
    groups = ["huge"] * 100 + [f"g{i // 4}" for i in range(100)]
    for seed in range(20):
        assert "huge" in column(shuffled([0, 1] * 100, groups, dataset="own.csv", split_seed=seed), "group")["train"]
