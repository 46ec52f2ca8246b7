import re

import pyarrow as pa
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.from_files.assemble import corpus_from_tables

SHORT = [("good", "pos"), ("bad", "neg")]
QA = "question,answer,label\nwho?,Ann,1\nwho?,blue,0\nwhy?,because,1\n"


@pytest.mark.parametrize(
    "header", ["text,label", "Sentence,Category", "review,sentiment", "Review Text,CLASS", "评论,标签", "notes,label"]
)
def test_usual_names_are_found_and_shown(files, header):
    corpus = files.read(f"id,{header}\n1,good,pos\n2,bad,neg\n")
    text, label = header.split(",")
    assert files.named(corpus) == SHORT
    assert corpus.columns == {"text": text, "label": label}
    assert f"text from column '{text}', label from column '{label}' (not used: 'id')" in corpus.notes[0]


@pytest.mark.parametrize(
    ("first", "second"), [("product_a", "product_b"), ("Left title", "Right title"), ("Angebot1", "Angebot2")]
)
def test_two_headers_that_differ_only_in_their_side_are_a_pair(files, first, second):
    rows = "A1,B1,red lamp,lamp,9.5,yes\nA2,B2,fan,kettle,20,no\n"
    corpus = files.read(f"id_a,id_b,{second},{first},price,label\n{rows}")
    assert (corpus.task, corpus.columns) == ("nli", {"text": first, "pair": second, "label": "label"})
    assert corpus.splits["train"]["text"].to_pylist() == ["lamp", "kettle"]


def test_such_headers_are_no_pair_beside_another_text(files):
    rows = "good,High Street,Leeds,pos\nbad,Mill Lane,York,neg\n"
    assert files.rows(f"review,address_1,address_2,label\n{rows}") == SHORT
    assert "found no text column" in files.error(f"complaint,address_1,address_2,label\n{rows}")


def test_the_plainest_name_wins_and_a_tie_is_an_error(files):
    assert files.rows("title,review,rating,label\nt,good,5,pos\nt,bad,1,neg\n") == SHORT
    for header in ("review,comment", "text,text", "text,Text"):
        content = f"{header},label\nx,good,pos\ny,bad,neg\n"
        assert re.search(r"text could be in .*position 0.*position 1.*--data.text_column", files.error(content))
        assert files.rows(content, text_column=1) == SHORT


@pytest.mark.parametrize("columns", [("Meinung", "Urteil"), ("meinung", " URTEIL")])
def test_columns_by_name_under_a_title(files, columns):
    content = "Umfrage\nUrteil;Meinung\npos;good\nneg;bad\n"
    assert files.rows(content, text_column=columns[0], label_column=columns[1]) == SHORT


@pytest.mark.parametrize("columns", [(1, 0), ("1", "0")])
@pytest.mark.parametrize("header", ["", "label,text\n", "0,1\n", "Title\n\n"])
def test_columns_by_position(files, columns, header):
    assert files.rows(header + "pos,good\nneg,bad\n", text_column=columns[0], label_column=columns[1]) == SHORT


def test_a_first_row_is_not_taken_for_a_header_because_of_its_label(files):
    rows = [("why?", "question"), ("stop", "order"), ("how?", "question")]
    assert files.rows(rows, "data.tsv", text_column=0, label_column=1) == rows


def test_an_unknown_header_with_positions(files):
    numbers = files.rows("Meinung,Note\na,1\nb,2\nc,1\n", text_column=0, label_column=1)
    assert numbers == [("a", "1"), ("b", "2"), ("c", "1")]
    words = files.read("Meinung,Urteil\n" + "good,pos\nbad,neg\n" * 3, text_column=0, label_column=1)
    assert "line 1: read as an example, though its label is rare" in files.notes(words)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("review,label\na,b\n", {"text_column": "reveiw"}, "no column 'reveiw'.*Did you mean 'review'"),
        ("\ntext,label\na,b\n", {"group_column": "user"}, "line 2: there is no column 'user'.*--data.group_column"),
        ("a,b\n", {"text_column": 0, "label_column": 2}, "line 1: there is no column '2'.*from 0 to 1"),
        ("good,pos\nbad,neg\n", {}, "line 1: found no text column.*--data.text_column 0 --data.label_column 1"),
        ("text,author\na,b\n", {}, "no label column among 'text', 'author'.*--data.label_column.*--data.task text"),
        ("text,label\na,b\n", {"task": "nli"}, "no second text column.*--data.pair_column"),
        ("text,label\na,b\n", {"text_column": 0, "label_column": 0}, "two roles"),
        ("text,label,split\na,b,train\nc,d,later\n", {}, "line 3: the split is 'later'"),
        (QA.replace("0", "maybe"), {"task": "qa"}, "line 3: the label is 'maybe'.*--data.task nli"),
        (QA.replace("0", "1"), {"task": "qa"}, "every row has the label '1'"),
        ("__label__a b\n", {"group_column": "user"}, "this format has no group column"),
    ],
)
def test_column_mistakes(files, content, options, message):
    assert re.match(f"data.csv.*{message}", files.error(content, **options))


@pytest.mark.parametrize(
    ("header", "labels", "options", "task"),
    [
        ("premise,hypothesis", "ab", {}, "nli"),
        ("sentence1,sentence2", "01", {"fallback_task": "qa"}, "nli"),
        ("question,answer", "01", {"fallback_task": "classification"}, "qa"),
        ("question,answer", "ab", {}, "nli"),
        ("question,answer", "ab", {"text_column": "question"}, "classification"),
        ("question,answer", "01", {"task": "nli"}, "nli"),
        ("premise,hypothesis", "01", {"task": "qa"}, "qa"),
        ("premise,hypothesis", "ab", {"task": "classification"}, "classification"),
        ("premise,hypothesis", "ab", {"task": "text"}, "text"),
        ("left,right", "01", {"text_column": "left", "pair_column": "right"}, "nli"),
        ("left,right", "01", {"text_column": "left", "pair_column": "right", "fallback_task": "qa"}, "qa"),
        ("text,note", "01", {"fallback_task": "qa"}, "classification"),
    ],
)
def test_the_columns_decide_the_task(files, header, labels, options, task):
    corpus = files.read(f"{header},label\np,q,{labels[0]}\nr,s,{labels[1]}\n", **options)
    expected = {"text": ("p",), "classification": ("p", labels[0]), "nli": ("p", "q", labels[0])}
    assert (corpus.task, files.named(corpus)[0]) == (task, expected.get(task, ("p", "q", "0", "p")))


def test_qa_rows_are_grouped_by_id_or_else_by_question(files):
    assert [row[-1] for row in files.rows(QA)] == ["who?", "who?", "why?"]
    with_ids = "Question ID,question,answer,label\n1,who?,Ann,yes\n2.0,who?,blue,no\n,why?,because,TRUE\n"
    assert [row[2:] for row in files.rows(with_ids)] == [("1", "1"), ("0", "2"), ("1", "why?")]


def test_groups_and_splits_from_columns(files):
    content = "text,label,user,part\na,x,7,Train\nb,y,7,train\nc,x,8,dev\nd,y,9,test\ne,x,9,validation\n"
    corpus = files.read(content, group_column="user", split_column="part")
    assert {name: table["text"].to_pylist() for name, table in corpus.splits.items()} == {
        "train": ["a", "b"],
        "val": ["c", "e"],
        "test": ["d"],
    }
    assert corpus.splits["val"]["group"].to_pylist() == ["8", "9"]
    assert list(files.read(content).splits) == ["train"]
    assert list(files.read(content.replace("part", "Split")).splits) == ["train", "val", "test"]


def test_unlabelled_text(files):
    lines = "one, two\n\nthree, four\n"
    for options in ({"task": "text"}, {"fallback_task": "text"}):
        corpus = files.read(lines, "data.txt", **options)
        assert (corpus.task, corpus.labels, files.named(corpus)) == ("text", [], [("one, two",), ("three, four",)])
    assert files.rows("id,text,label\n1,a,\n2,b,x\n", task="text") == [("a",), ("b",)]


def test_arrow_tables_follow_the_same_rules(files):
    table = pa.table({"idx": [0, 1, 2], "sentence": ["good", "bad", "unknown"], "label": [1.0, 0.0, None]})
    corpus = corpus_from_tables("hf:a/b", {"val": table.slice(1), "train": table}, Source("hf:a/b"))
    assert (corpus.name, corpus.private, list(corpus.splits)) == ("hf:a/b", False, ["train", "val"])
    assert corpus.splits["train"].equals(files.read("text,label\ngood,1\nbad,0\n").splits["train"])
    assert "Skipped 1 row with no label, first at hf:a/b [val], row 2." in corpus.notes


def test_a_file_of_pairs_with_unknown_headers_is_told_of_the_second_column(files):
    content = "pair_id,product_a,product_b,match\n1,red mug,mug in red,yes\n2,red mug,blue pan,no\n"
    assert "--data.pair_column" in files.error(content)
