"""Files as annotation tools, chatbots and other trainers export them."""

import json

import pytest

MULTI = [("one", ["a", "b"]), ("two", ["a"]), ("three", ["b", "c"]), ("four", ["c"])]
SINGLE = [("one", "a"), ("two", "b"), ("three", "a")]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def labelled(*labels, header="label"):
    return [("text", header), *((f"row {n}", label) for n, label in enumerate(labels))]


def task(text, *answers, **more):
    """As Label Studio exports it, with one list of choices from each annotator."""
    annotations = [{"result": [{"value": {"choices": each}}], "was_cancelled": False} for each in answers]
    guess = [{"result": [{"value": {"choices": ["wrong"]}}]}]
    return {"id": 1, "annotations": annotations, "predictions": guess, "data": {"text": text}, "drafts_left": 0} | more


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "write",
    [
        lambda labels: labels[0] if len(labels) == 1 else {"choices": labels},
        lambda labels: {name: float(name in labels) for name in "abc"},
        lambda labels: {name: name in labels for name in "abc"},
        lambda labels: {name: 0.9 if name in labels else 0.2 for name in "abc"},
        lambda labels: [{"label": name, "score": 0.9 if name in labels else 0.2} for name in "abc"],
        lambda labels: [{"id": 7, "name": name} for name in labels],
        lambda labels: "{" + ",".join(labels) + "}",
        "#".join,
    ],
)
def test_several_labels_in_an_object_or_a_cell(files, form, write):
    assert files.rows([("text", "label"), *((text, write(labels)) for text, labels in MULTI)], f"data.{form}") == MULTI


@pytest.mark.parametrize(("high", "low"), [(1.0, 0.0), (0.4, 0.3), (3, 1)], ids=["certain", "probabilities", "votes"])
@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_a_map_with_one_best_label(files, form, high, low):
    rows = [(text, {name: high if name == label else low for name in "abc"}) for text, label in SINGLE]
    assert files.rows([("text", "cats"), *rows], f"data.{form}") == SINGLE


def test_a_map_can_say_that_no_label_applies(files):
    rows = files.rows(labelled({"a": 1, "b": 0}, {"a": 0, "b": 1}, {"a": 0, "b": 0}), "data.jsonl")
    assert [labels for _, labels in rows] == [["a"], ["b"], []]
    assert files.read(labelled({"spam": 1.0}, {"spam": 0.0}), "data.jsonl").labels == ["not_spam", "spam"]


@pytest.mark.parametrize("names", [["C", "C#", "F#"], ["#news", "news"], ["food#price", "food#taste", "room#price"]])
def test_a_hash_in_a_name_is_not_a_delimiter(files, names):
    assert sorted(files.read(labelled(*names)).labels) == names


@pytest.mark.parametrize("bit", [int, float, bool])
def test_vectors_of_two(files, bit):
    rows = files.rows(labelled(*([bit(a), bit(b)] for a in (0, 1) for b in (0, 1))), "data.jsonl")
    assert [labels for _, labels in rows] == [[], ["1"], ["0"], ["0", "1"]]


def test_nested_text_and_annotations(files):
    content = json.dumps([*(task(text, labels) for text, labels in MULTI), task("not yet labelled")])
    assert files.rows(content, "data.json") == MULTI
    rows = files.inputs(content, "data.json", hints={"text": "text"})
    assert (rows[0].text, rows[0].fields) == ("one", task(*MULTI[0]))


def test_annotators_vote(files):
    withdrawn = task("three", ["b"], ["a"])
    withdrawn["annotations"][0]["was_cancelled"] = True
    tasks = [task("one", ["a"], ["b"], ["a"]), task("two", ["b"]), withdrawn, task("a tie", ["a"], ["b"])]
    assert files.rows(json.dumps(tasks), "data.json") == SINGLE
    one_each = [{"text": text, "annotations": [{"label": name, "user": 1} for name in on]} for text, on in MULTI]
    assert files.rows(lines(one_each), "data.jsonl") == MULTI


def test_any_nested_field_can_be_named(files):
    content = lines({"doc": {"words": t}, "meta": {"topic": n, "class": "x", "n": 3}} for t, n in SINGLE)
    assert "could be in 'meta.topic', 'meta.class'" in files.error(content, "data.jsonl", text_column="doc.words")
    options = {"text_column": "doc.words", "label_column": "meta.topic", "feature_columns": ("meta.n",)}
    corpus = files.read(content, "data.jsonl", **options)
    assert files.named(corpus) == [(*row, "3") for row in SINGLE]
    assert files.inputs(content, "data.jsonl", hints=corpus.columns)[1].text == "two"


def test_the_labels_of_spans_are_not_those_of_the_text(files):
    rows = [{"text": text, "spans": [{"start": 0, "end": 3, "label": label}]} for text, label in SINGLE]
    assert "found no label column" in files.error(lines(rows), "data.jsonl")


def test_rejected_suggestions_are_never_labels(files):
    judged = [*((*row, "accept") for row in SINGLE), ("four", "a", "reject"), ("five", "c", "reject")]
    corpus = files.read([("text", "label", "answer"), *judged, ("six", "b", "ignore")], "data.jsonl")
    assert (files.named(corpus), corpus.labels) == (SINGLE, ["a", "b"])
    assert "The labels of 3 rows were not accepted" in files.notes(corpus)
    ticked = [("text", "accept", "answer"), *((*row, "accept") for row in MULTI), ("five", ["d"], "reject")]
    assert files.rows(ticked, "data.jsonl") == MULTI


def test_rejections_of_the_only_label_are_the_other_class(files):
    judged = [("text", "label", "answer"), ("x", "spam", "accept"), ("y", "spam", "reject"), ("z", "spam", "ignore")]
    assert files.rows(judged) == [("x", "spam"), ("y", "not_spam")]
    assert files.read(judged, label_column="answer").labels == ["accept", "ignore", "reject"]


NLU = """version: "3.1"
nlu:
- intent: yes
  examples: |
    - sure, on [friday](day)
    - to [Rome]{"entity": "city"} then
- synonym: friday
  examples: |
    - fri
- intent: no
  examples:
  - text: never
rules:
- rule: anything
"""


def test_a_record_of_examples_is_a_row_for_each(files):
    assert files.rows(NLU, "nlu.yml") == [("sure, on friday", "yes"), ("to Rome then", "yes"), ("never", "no")]
    assert files.rows(f"```yaml\n{NLU}```", "nlu.yml") == files.rows(NLU, "nlu.yml")
    intents = [{"tag": "a", "patterns": ["one", "three"]}, {"tag": "b", "patterns": ["two"]}]
    assert sorted(files.rows(json.dumps({"intents": intents}), "data.json")) == sorted(SINGLE)
    assert files.rows("".join(f"- text: {text}\n  label: {label}\n" for text, label in SINGLE), "data.yaml") == SINGLE


@pytest.mark.parametrize(
    ("content", "message"), [("a: [\n", "not valid YAML"), ("a: &x [1]\nb: *x", "line 2: YAML alias"), ("[" * 99, "64")]
)
def test_bad_yaml(files, content, message):
    assert message in files.error(content, "data.yml")


def with_splits(numbers):
    return [("text", "label", "split"), *((f"row {n}", "ab"[n % 2], split) for n, split in enumerate(numbers))]


@pytest.mark.parametrize(
    ("numbers", "options", "sizes"),
    [
        ([0] * 600 + [1] * 2 + [2.0] * 3, {}, {"train": 600, "val": 2, "test": 3}),
        ([0, 1, 2] * 4, {}, {"train": 12}),
        ([0, 1, 2] * 4, {"split_column": "split"}, {"train": 4, "val": 4, "test": 4}),
        ([0] * 600 + [1, 2, 3], {}, {"train": 603}),
    ],
)
def test_numbered_splits_are_used_and_folds_are_not(files, numbers, options, sizes):
    corpus = files.read(with_splits(numbers), **options)
    assert {name: len(table) for name, table in corpus.splits.items()} == sizes
    assert ("'split' is not used" in files.notes(corpus)) == (len(sizes) == 1)


def test_a_row_of_totals_does_not_hide_the_splits(files):
    corpus = files.read([*with_splits([0] * 18 + [1, 2]), ("Total", "", 3)])
    assert list(corpus.splits) == ["train", "val", "test"]
    assert "Skipped 1 row with no split and no label" in files.notes(corpus)


@pytest.mark.parametrize(("train", "hidden"), [([0, 1], -1), ([0.5, 1.5], -1.0), (["a", "b"], "?"), (["a", "b"], None)])
def test_withheld_labels(files, train, hidden):
    corpus = files.read({"train.jsonl": labelled(*train), "test.jsonl": labelled(hidden, hidden)})
    assert list(corpus.splits) == ["train"] and len(corpus.labels) in (0, 2)
    assert "The test labels are withheld" in files.notes(corpus)


def test_minus_one_is_a_class_if_train_uses_it(files):
    assert "test" in files.read({"train.csv": labelled(-1, 1), "test.csv": labelled(*[-1] * 30)}).splits
    few = files.read({"train.csv": labelled(-1, *[0, 1] * 20), "test.csv": labelled(*[-1] * 30)})
    assert (few.labels, len(few.splits["train"])) == (["0", "1"], 40)


POLISH = "Zapłaciłem rachunek ale przesyłka zaginęła i proszę o zwrot pieniędzy"


@pytest.mark.parametrize(
    ("content", "name", "rows"),
    [
        (labelled([0, 0], [1, 0]), "data.jsonl", [("row 0", ["0"]), ("row 1", ["0", "1"])]),
        (labelled("a", "a#b", "b"), "data.csv", [("row 0", "a"), ("row 1", "a#b"), ("row 2", "b")]),
        (labelled("a", '{"choices":["b"]}'), "data.csv", [("row 0", "a"), ("row 1", '{"choices":["b"]}')]),
        ("text,label,answer\nx,a,accept\ny,b,accept\nz,b,reject", "data.csv", [("x", "a"), ("y", "b"), ("z", "b")]),
        (with_splits([0, 0, 2]), "data.csv", [("row 0", "a"), ("row 1", "b"), ("row 2", "a")]),
        (labelled("01.10", "02.50"), "data.csv", [("row 0", 1.1), ("row 1", 2.5)]),
        (labelled("45.000", "12,50", header="score"), "data.csv", [("row 0", 45), ("row 1", 12.5)]),
        (labelled(*range(100, 400, 10)), "data.csv", [(f"row {n}", str(100 + 10 * n)) for n in range(30)]),
        ([("tag", "patterns"), ("a", ["x", "y"]), ("b", ["z"])], "data.jsonl", [("x y", "a"), ("z", "b")]),
        (
            f"text,label\n{POLISH},a\nx,b\n".encode("cp1250"),
            "data.csv",
            [(POLISH.encode("cp1250").decode("cp1252"), "a"), ("x", "b")],
        ),
    ],
)
def test_stored_runs_keep_the_rows_of_their_release(files, content, name, rows):
    assert files.rows(content, name, version=2) == rows
    assert files.rows(content, name) != rows
