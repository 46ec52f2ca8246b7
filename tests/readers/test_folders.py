import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.from_files.assemble import read_files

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


@pytest.mark.parametrize(
    ("train", "test", "options"),
    [
        ("id,text,label\n1,bad,neg\n2,good,pos\n", "id,text\n3,new\n", {}),
        ("text,mood\nbad,neg\ngood,pos\n", "id,text\n3,new\n", {"label_column": "mood"}),
        ("text,label,rating,paid\nbad,neg,1,0\ngood,pos,5,1\n", "text,rating,paid\nnew,5,1\n", {}),
        ("bad,neg\ngood,pos\n", "new\n", {"text_column": 0, "label_column": 1}),
    ],
)
def test_an_unlabelled_test_file_is_left_out_and_can_be_predicted(files, train, test, options):
    corpus = files.read({"train.csv": train, "test.csv": test, "sample_submission.csv": "id,label\n3,neg\n"}, **options)
    assert (list(corpus.splits), files.named(corpus)) == (["train"], ROWS)
    assert "folder/test.csv: left out" in files.notes(corpus)
    assert [row.text for row in files.inputs(test, text_column=options.get("text_column"))] == ["new"]


def test_a_test_file_without_the_label_flags_is_left_out(files):
    corpus = files.read({"train.csv": "text,rude,spam\na,1,0\nb,1,1\n", "test.csv": "text\nc\n"})
    assert (list(corpus.splits), corpus.labels) == (["train"], ["rude", "spam"])


@pytest.mark.parametrize("name", ["{}.txt", "reviews.{}", "my_{}-rows.txt", "{}.csv", "{}.jsonl.gz", "train_{}.txt"])
def test_a_file_per_class(files, name):
    def content(text):
        return [("text",), (text,)] if name.endswith(("csv", "gz")) else f"{text}\n\n"

    rows = [("bad, sadly", "neg"), ("good", "pos")]
    corpus = files.read({name.format(label): content(text) for text, label in rows} | {"set.README.1": "About"})
    assert files.named(corpus) == rows
    assert "each file is a class, named after it: 'neg', 'pos'" in files.notes(corpus)


def test_a_file_per_class_inside_each_split(files):
    corpus = files.read({f"{split}/{label}.txt": text for split in ("train", "test") for text, label in ROWS})
    assert files.named(corpus) == files.named(corpus, "test") == ROWS


def test_a_lone_file_is_train_whatever_its_name(files):
    assert list(files.read(TABLE, "test.csv").splits) == ["train"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ({"train.csv": TABLE, "train.jsonl": TABLE}, "could each be the train split"),
        ({"cats.csv": TABLE, "dogs.csv": TABLE}, "cannot tell how to use 'cats.csv', 'dogs.csv'"),
        ({"README.md": "About"}, "has no data files"),
        ({"train.csv": TABLE, "test.csv": ""}, "folder/test.csv: the file is empty"),
        ({"train.csv": TABLE, "test.csv": "text,truth\na,pos\n"}, "folder/test.csv, line 1: found no label column"),
        ({"train.csv": "id,text\n7,a\n", "test.csv": TABLE}, "folder/train.csv, line 1: found no label column"),
        ({"texts.txt": "good\nbad\n", "labels.txt": "pos\nneg\n"}, "cannot tell how to use"),
        ({"reviews.txt": "good one\nbad one\n" * 2, "moods.txt": "pos\nneg\n" * 2}, "cannot tell how to use"),
        ({"a.txt": "good\tpos\n", "b.txt": "bad\tneg\n"}, "cannot tell how to use"),
        ({"train_old.txt": "__label__a x\n", "train_new.txt": "__label__b y\n"}, "could each be the train split"),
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
        ("wisesight/data.zip", {}, "classification", [21628, 2404, 2671]),
        ("clinc/data_full.json.gz", {}, "classification", [15000, 3000, 4500]),
        ("mr", {}, "classification", [10662]),
        ("mr/rt-polarity.pos", {"task": "text"}, "text", [5331]),
    ],
)
def test_benchmark_files_read_as_a_users_own(benchmarks, path, options, task, rows):
    corpus = read_files(Source(str(benchmarks / path), **options))
    assert (corpus.task, [len(table) for table in corpus.splits.values()]) == (task, rows)
    assert corpus.multilabel == path.startswith("goemotions")
