import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.readers import read_files

ROWS = [("bad", "neg"), ("good", "pos")]
TABLE = [("text", "label"), *ROWS]


def test_a_folder_per_class(files):
    folder = {
        "pos/10.txt": "last\r\nof all\r\n",
        "pos/2.txt": "café".encode("cp1252"),
        "neg/deep/1": "bad".encode("utf-16"),
        "neg/empty.txt": "",
        "neg/photo.png": bytes(50),
        "neg/.DS_Store": bytes(50),
        "README.md": "About",
    }
    corpus = files.read(folder)
    assert (corpus.name, files.named(corpus)) == ("folder", [("bad", "neg"), ("café", "pos"), ("last\nof all", "pos")])
    for note in ("1 row with no text, first at folder/neg/empty.txt", "did not read 'photo.png'", "encoding of 1 file"):
        assert note in files.notes(corpus)


@pytest.mark.parametrize("classes", [["bus", "train"], ["design", "development", "testing"]])
def test_a_class_may_be_named_like_a_split(files, classes):
    assert files.read({f"{name}/1.txt": "text" for name in classes}).labels == classes


@pytest.mark.parametrize(
    "names",
    [
        ["train.csv", "dev.csv", "test.csv"],
        ["Training.xlsx", "validation.jsonl.gz", "my_test_set.tsv"],
        ["data/train-00000-of-00001.parquet", "data/valid-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"],
        ["train/rows.csv", "val/rows.csv", "test/rows.csv"],
    ],
)
def test_a_folder_of_splits(files, names):
    corpus = files.read({name: [*TABLE, (name, "pos")] for name in names} | {"README.md": "About"})
    assert list(corpus.splits) == ["train", "val", "test"]
    assert [files.named(corpus, split) for split in corpus.splits] == [[*ROWS, (name, "pos")] for name in names]


def test_a_folder_per_class_inside_each_split(files):
    folder = {f"news-{split}/{label}/1.txt": text for split in ("train", "test") for text, label in ROWS}
    corpus = files.read(folder | {"news-train/unsup/1.txt": "unlabelled"})
    assert files.named(corpus) == files.named(corpus, "test") == ROWS
    assert "did not read 'unsup'" in files.notes(corpus)


def test_shards_are_joined_in_order_and_columns_may_move(files):
    corpus = files.read({"train10.csv": "Label,Text\npos,last\n", "train2.csv": TABLE, "other.csv": TABLE})
    assert files.named(corpus) == [*ROWS, ("last", "pos")]
    assert "did not read 'other.csv'" in files.notes(corpus)


def test_a_lone_file_is_train_whatever_its_name(files):
    assert list(files.read(TABLE, "test.csv").splits) == ["train"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ({"train.csv": TABLE, "train.jsonl": TABLE}, "could each be the train split"),
        ({"cats.csv": TABLE, "dogs.csv": TABLE}, "cannot tell how to use 'cats.csv', 'dogs.csv'"),
        ({"README.md": "About"}, "has no data files"),
        ({"train.csv": TABLE, "test.csv": ""}, "folder/test.csv: the file is empty"),
        ({"train.csv": TABLE, "test.csv": "id,text\n7,a\n"}, "folder/test.csv, line 1: found no label column"),
        ({"train.csv": "premise,hypothesis,label\na,b,c\n", "test.csv": TABLE}, "found no second text column"),
        ({"pos/1.txt": "good"}, "every row has the label 'pos'"),
        ({"pos/1.txt": "good", "neg/all.csv": TABLE}, "this is a table"),
    ],
)
def test_folder_mistakes(files, folder, message):
    assert message in files.error(folder)


@pytest.mark.parametrize(
    ("path", "options", "task", "rows"),
    [
        ("mrpc/msr_paraphrase_test.txt", {}, "nli", [1725]),
        ("wikiqa/WikiQA-test.tsv.gz", {}, "qa", [6165]),
        ("sick", {}, "nli", [4500, 500, 4927]),
        ("snli/snli_1.0_dev.jsonl.gz", {}, "nli", [9842]),
        ("goemotions/dev.tsv", {"text_column": 0, "label_column": 1}, "classification", [5426]),
        ("mr/rt-polarity.pos", {"task": "text"}, "text", [5331]),
    ],
)
def test_benchmark_files_read_as_a_users_own(benchmarks, path, options, task, rows):
    corpus = read_files(Source(str(benchmarks / path), **options))
    assert (corpus.task, [len(table) for table in corpus.splits.values()]) == (task, rows)
    assert corpus.multilabel == path.startswith("goemotions")
