import re

import pytest

MULTI = [("one", ["a", "b"]), ("two", ["a"]), ("three", ["b", "c"]), ("four", ["c"]), ("five", [])]


def table(*labels):
    return [("text", "label"), *((f"row {n}", label) for n, label in enumerate(labels))]


@pytest.mark.parametrize(
    "labels",
    [
        ["-1", "2", "10"],
        ["1", "2"],
        ["0.5", "1"],
        ["false", "true"],
        ["ham", "spam"],
        ["regular", "fraud"],
        ["not_entailment", "entailment"],
        ["unhelpful", "helpful"],
        ["negative", "neutral", "positive"],
        ["class 2", "Class 10", "NA", "None", "null"],
    ],
)
def test_label_order_does_not_depend_on_row_order(files, labels):
    for order in (labels, labels[::-1]):
        assert files.read(table(*order), task="classification").labels == labels


def test_one_spelling_for_numbers_and_booleans(files):
    numbers = files.rows(table("1", "1.0", " 1 ", "1.0E+00", "0", "1.10", "1.1"), task="classification")
    assert [label for _, label in numbers] == ["1", "1", "1", "1", "0", "1.10", "1.1"]
    for form in ("csv", "jsonl", "xlsx", "parquet"):
        assert files.rows(table(True, False), f"data.{form}") == [("row 0", "true"), ("row 1", "false")]
        assert files.rows(table(1.0, 0.0, None), f"data.{form}") == [("row 0", "1"), ("row 1", "0")]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["pos", "neg", "Pos"], r"line 4: the labels 'Pos' and 'pos' \(data.csv, line 2\) differ only in case. Spell"),
        (["pos", "neg", "Pos", "mixed", "NEG", "POS"], "line 4: .* The same goes for 'neg', 'NEG', 'POS'.$"),
        (["pos", "neg", "neg."], "line 4: .*differ only in how they are written"),
        (["1", "0", "１"], "line 4: .*differ only in how they are written"),
        (["1", "0", "01"], "line 4: .*differ only in how they are written"),
        (["pos", "pos", ""], "line 2: every row has the label 'pos'.*another class"),
    ],
)
def test_label_mistakes(files, labels, message):
    assert re.match(f"data.csv, {message}", files.error(table(*labels)))


def test_a_label_seen_only_in_test(files):
    folder = {"train.csv": table("a", "b"), "test.csv": table("a", "c")}
    assert files.error(folder).startswith("folder/test.csv, line 3: the label 'c' is not in the train split")
    assert files.read(folder, folds=2).labels == ["a", "b", "c"]


def test_odd_labels_are_kept_and_pointed_out(files):
    corpus = files.read(table(0, 0, 1, 1, "n/a"))
    assert corpus.labels == ["0", "1", "n/a"]
    assert "Most labels are numbers, but not 'n/a'" in files.notes(corpus)
    assert "Labels with only one example: 'n/a'." in corpus.notes
    assert "label of their own" in files.notes(files.read(table(*range(30))))


@pytest.mark.parametrize("write", [",".join, " | ".join, ";".join, str])
def test_several_labels_written_in_one_cell(files, write):
    corpus = files.read([("text", "label"), *((text, write(labels[::-1])) for text, labels in MULTI)])
    assert (corpus.multilabel, files.named(corpus)) == (True, MULTI)
    assert "Kept 1 row of train with none of the labels." in corpus.notes


def test_lists_and_columns_of_0_and_1_agree(files):
    flags = [("id", "text", "c", "b", "a"), *((7, text, *(int(n in on) for n in "cba")) for text, on in MULTI)]
    expected = files.read([("text", "labels"), *MULTI], "data.jsonl")
    assert files.named(expected) == MULTI
    for corpus in (
        files.read([("text", "labels"), *MULTI], "data.parquet"),
        files.read(flags),
        files.read(flags, "data.xlsx", label_column=("a", "b", "c")),
        files.read(flags, label_column="a,b,c"),
        files.read(flags[1:], text_column=1, label_column=(4, 3, 2), labels=("2", "3", "4")),
    ):
        assert corpus.multilabel
        if corpus.labels[0] == "a":
            assert corpus.splits["train"].equals(expected.splits["train"])
        else:
            assert files.named(corpus)[0] == ("one", ["3", "4"])


def test_other_uses_of_0_and_1(files):
    assert files.rows("text,spam\na,1\nb,0\n") == [("a", "1"), ("b", "0")]
    assert files.rows("text,cat,dog\na,1,0\nb,,1\n", multilabel=False) == [("a", "cat"), ("b", "dog")]
    assert files.rows(table([1, 0, 1], [0, 1, 0]), "data.jsonl") == [("row 0", ["0", "2"]), ("row 1", ["1"])]
    assert "line 3: the label column 'b' holds '2'" in files.error("text,a,b\nx,1,0\ny,0,2\n", label_column=("a", "b"))


def test_a_comma_in_a_class_name_is_not_a_delimiter(files):
    content = table("Food, drink", "Travel", "Food, drink")
    corpus = files.read(content)
    assert corpus.labels == ["Food, drink", "Travel"]
    assert "line 2: 'Food, drink' is read as one label. --data.multilabel true" in files.notes(corpus)
    assert files.read(content, multilabel=True).labels == ["drink", "Food", "Travel"]
    assert files.read(table("a,b", "a", "b"), multilabel=False).labels == ["a", "a,b", "b"]


def test_a_decimal_comma_is_not_a_delimiter(files):
    assert [label for _, label in files.rows(table("1,0", "0,0", "1", "0"))] == ["1", "0", "1", "0"]
    unclear = table("1,0", "1", "0")
    assert "line 2: '1,0' could be one number or two labels" in files.error(unclear)
    assert files.rows(unclear, multilabel=False)[0] == ("row 0", "1")
    assert files.rows(unclear, multilabel=True)[0] == ("row 0", ["0", "1"])


def test_an_unclear_delimiter_must_be_named(files):
    content = table("a,b|c", "c")
    assert "--data.label_delimiter" in files.error(content, multilabel=True)
    assert files.read(content, label_delimiter="|").labels == ["a,b", "c"]
    assert files.read(table("a b", "c"), label_delimiter=" ").labels == ["a", "b", "c"]


def test_scoring_with_the_labels_of_a_run(files):
    run = {"labels": ("z", "a", "True"), "multilabel": False, "task": "classification"}
    corpus = files.read(table("a", "a"), **run)
    assert (corpus.labels, corpus.splits["train"]["label"].to_pylist()) == (["z", "a", "True"], [1, 1])
    assert files.rows(table("TRUE"), **run) == [("row 0", "True")]
    assert files.error(table("a", "b"), **run).startswith(
        "data.csv, line 3: the run was not trained with the label 'b'"
    )
    assert "line 2: the row has several labels" in files.error(table(["a", "z"]), "data.csv", **run)
    assert files.rows(table("a|z", "a"), **run | {"multilabel": True}) == [("row 0", ["z", "a"]), ("row 1", ["a"])]


def test_messages_do_not_pass_on_terminal_escapes(files):
    assert "\x1b" not in files.error(table("\x1b[2Ja", "\x1b[2JA"), "\x1b[31m.csv")
