from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_text import UserError, fit, load, suggest
from lightning_text.data import TextDataModule
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.inference.suggesting import _representatives
from tests.few_labels.conftest import read, write


def texts_of(table):
    return set(table["text"].to_pylist())


def test_it_writes_the_least_certain_rows_with_their_own_columns(named, start, lt_run, tmp_path):
    options = [
        "--ckpt_path",
        named.folder,
        "--input",
        start["unlabelled"],
        "--count",
        2,
        "--output",
        tmp_path / "a.csv",
    ]
    assert lt_run("suggest", *options)[0] == 0
    rows, pool, model = read(tmp_path / "a.csv"), read(Path(start["unlabelled"])), load(named)
    assert len(rows) == 2 and list(rows[0]) == ["id", "text", "label", "model_guess"]
    sureness = model.predict_proba([row["text"] for row in pool]).max(1)
    for row in rows:
        assert row == pool[int(row["id"])] | {"label": "", "model_guess": model.predict(row["text"])}
        assert sureness[int(row["id"])] <= np.sort(sureness)[19]

    code, _, err = lt_run("suggest", *options)
    assert code == 2 and "may hold labels" in err and read(tmp_path / "a.csv") == rows


def test_rows_are_varied():
    points = np.repeat(np.eye(3), [20, 3, 3], axis=0)
    assert sorted(points[_representatives(points, np.linspace(1, 0.5, 26), 3)].argmax(1)) == [0, 1, 2]
    assert len(set(_representatives(points, np.ones(26), 6))) == 6


def test_a_partly_filled_file_is_safe_and_reads_back(named, start, tmp_path):
    texts = ["=1+1", "@home, é", "-", "'tis", "=1+1", "left empty", " "]
    frame = pd.DataFrame({"text": texts, "label": "+own", "split": "test"})
    rows = read(path := suggest(named, frame, tmp_path / "round1.csv", count=10))
    assert {row["text"] for row in rows} == {"'=1+1", "'@home, é", "'-", "'tis", "left empty"} and len(rows) == 5
    assert {row["input_label"] for row in rows} == {"'+own"}
    write(path, [row | {"label": "" if row["text"] == "left empty" else "LABEL_1"} for row in rows])
    corpus = TextDataModule(str(path), labels=start["data.labels"]).corpus
    assert list(corpus.splits) == ["train"]
    assert texts_of(corpus.splits["train"][: -corpus.name_rows]) == set(texts[:4])


@pytest.mark.parametrize("several", [False, True])
def test_suggested_rows_are_new_and_never_scored(several, lt_run, tmp_path):
    def label(number):
        return ["even", "odd", "even|odd"][number % (2 + several)]

    pool = [{"id": row, "text": f"word{row % 7} and {row}"} for row in range(260)]
    write(tmp_path / "rows/1.csv", [row | {"label": label(row["id"])} for row in pool[:200]])
    before = TextDataModule(str(tmp_path / "rows")).corpus.splits
    run = fit("tfidf", tmp_path / "rows", options={"wandb": False}, run_dir=tmp_path / "run")
    path = suggest(run, write(tmp_path / "pool.csv", pool), tmp_path / "rows/2.csv", count=40)
    rows = read(path)
    assert len({row["id"] for row in rows}) == 40 and min(int(row["id"]) for row in rows) >= 200
    write(path, [row | {"label": label(int(row["id"]))} for row in rows[:30]] + rows[30:])

    after = TextDataModule(str(tmp_path / "rows")).corpus.splits
    assert after["test"] == before["test"] and after["val"] == before["val"]
    assert texts_of(after["train"]) - texts_of(before["train"]) == {row["text"] for row in rows[:30]}
    for fold in range(2):
        test = TextDataModule(str(tmp_path / "rows"), folds=2, fold=fold).corpus.splits["test"]
        assert texts_of(test).isdisjoint(row["text"] for row in rows)
    code, _, err = lt_run("test", "--ckpt_path", run.folder, "--data.dataset", path)
    assert code == 2 and "chosen by `lt-run suggest`" in err
    every = load_corpus(Source(str(path), labels=("even", "odd"), multilabel=several, with_train=True))
    assert len(every.splits["train"]) == 30


def test_bad_requests(named, start, tmp_path):
    for output, count, message in (("a.xlsx", 1, "must end in"), ("a.csv", 0, "1 or more")):
        with pytest.raises(UserError, match=message):
            suggest(named, start["unlabelled"], tmp_path / output, count=count)
    with pytest.raises(UserError, match="no text"):
        suggest(named, pd.DataFrame({"text": [" "]}), tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
