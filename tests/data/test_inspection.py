import json
import os
import subprocess
import sys
from dataclasses import fields

import pyarrow as pa
import pytest

from lightning_text.cli.inspect import main
from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.inspection import inspect_corpus, leak_warnings, leaks
from lightning_text.errors import UserError

ROWS = [(f"text number {n}", "ab"[n % 2]) for n in range(20)]


def corpus(task, columns, multilabel=False, **splits):
    tables = {name: pa.table(dict(zip(columns.split(), map(list, zip(*rows))))) for name, rows in splits.items()}
    return Corpus("tiny", task, [] if task == "text" else ["a", "b", "c"], tables, multilabel=multilabel)


def write(path, rows, header="text,label"):
    path.write_text("\n".join([header, *map(",".join, rows)]), encoding="utf-8")
    return str(path)


def report(capsys, *argv):
    main([*argv, "--json"])
    return json.loads(capsys.readouterr().out)


def test_counts_lengths_and_repeats():
    train = [("one", 0), ("one", 0), ("one", 1), ("two words", 1), ("two words", 1)]
    found = inspect_corpus(corpus("classification", "text label", train=train, test=[("好 x  y", 0)]))
    assert json.loads(json.dumps(found)) == found
    assert (found["rows"], found["labels"]) == ({"train": 5, "test": 1}, {"a": 3, "b": 3, "c": 0})
    assert found["labels_by_split"]["train"] == {"a": 2, "b": 3, "c": 0}
    assert (found["duplicates"], found["conflicts"]) == ({"train": 3, "test": 0}, {"train": 1, "test": 0})
    lengths = found["lengths"]["text"]
    assert [lengths["characters"][point] for point in ("min", "p50", "max")] == [3, 3, 9]
    assert [lengths["words"][point] for point in ("min", "p75", "max")] == [1, 2, 3]


def test_several_labels_and_none():
    found = inspect_corpus(corpus("classification", "text label", True, train=[("x", [0, 2]), ("x", [2]), ("y", [])]))
    assert (found["labels"], found["conflicts"]) == ({"a": 1, "b": 0, "c": 2}, {"train": 1})
    found = inspect_corpus(corpus("text", "text", train=[("x",), ("x",)]))
    assert (found["labels"], found["duplicates"]) == ({}, {"train": 1})


def test_a_pair_leaks_only_when_both_texts_match():
    train = [("p", "q", 0), ("r", "s", 1)]
    test = [("p", "s", 0), ("q", "p", 0), ("r", "s", 0), ("r", "s", 1)]
    pairs = corpus("nli", "text pair label", train=train, val=[("r", "new", 0)], test=test)
    assert leaks(pairs) == {"val_in_train": 0, "test_in_train": 2, "test_in_val": 0}
    assert leak_warnings(pairs) == ["2 of 4 test rows (50.0%) are also in train, so test scores may be too high."]


def test_groups_and_questions_that_span_splits():
    grouped = corpus("classification", "text label group", train=[("x", 0, "u")], test=[("y", 0, "u")])
    assert leak_warnings(grouped) == ["1 of the test groups is also in train, so test scores may be too high."]
    splits = {"train": [("who", "a", 1, "1")], "val": [("why", "b", 1, "1")], "test": [("who", "c", 1, "2")]}
    (warning,) = leak_warnings(corpus("qa", "text pair label group", **splits))
    assert warning.startswith("1 of the test questions is also in train")


def test_data_that_is_only_scored_has_no_leak_warning():
    assert leak_warnings(corpus("classification", "text label", val=[("x", 0)], test=[("x", 0)])) == []


def test_chnsenticorp_leaks(benchmarks, capsys):
    for dataset in ("chnsenticorp", str(benchmarks / "chnsenticorp")):
        found = report(capsys, dataset)
        assert (found["leaks"]["test_in_train"], found["duplicates"]["train"]) == (335, 1367)


def test_the_fingerprint_follows_the_content_not_the_file(tmp_path, capsys):
    found = report(capsys, write(tmp_path / "a.csv", ROWS))
    assert (found["task"], found["labels"]) == ("classification", {"a": 10, "b": 10})
    assert found["rows"] == {"train": 15, "val": 3, "test": 2}
    other = tmp_path / "b.json"
    other.write_text(json.dumps([{"Category": label, "Review": text} for text, label in ROWS]), encoding="utf-16")
    assert report(capsys, str(other))["fingerprint"] == found["fingerprint"]
    changed = write(tmp_path / "c.csv", [("other text", "a"), *ROWS[1:]])
    assert report(capsys, changed)["fingerprint"] != found["fingerprint"]


def test_options_reach_the_reader(tmp_path, capsys):
    path = write(tmp_path / "a.csv", [(text, str(n % 2), "1", "0") for n, (text, _) in enumerate(ROWS)], "x,y,z,w")
    options = ["--data.text_column", "x", "--data.label_column=[y, z]", "--data.val_fraction", "0.25"]
    found = report(capsys, "--data.dataset", path, *options, "--data.multilabel", "true")
    assert (found["labels"], found["rows"]["val"]) == ({"y": 10, "z": 20}, 5)


def test_every_source_option_is_offered(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    usage = capsys.readouterr().out
    missing = {field.name for field in fields(Source) if f"--data.{field.name}" not in usage}
    # `--data.labels` fills `label_list`. The others are set by a model, not by the user.
    assert missing == {"label_list", "fallback_task", "version", "trained_marks", "new_labels", "with_train"}


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "Give one dataset"),
        (["a.csv", "--data.colour", "red"], "unrecognized arguments"),
        (["a.csv", "--data.multilabel", "maybe"], "not true or false"),
        (["gone.csv"], "gone.csv"),
    ],
)
def test_mistakes(argv, message):
    with pytest.raises(UserError, match=message):
        main(argv)


def test_the_page_shows_leaks_and_keeps_user_text_as_text(tmp_path, capsys):
    rows = [(text, {"a": "[red]a[/b]:smile:", "b": "\x1b[2Jb"}[label]) for text, label in ROWS]
    write(tmp_path / "train.csv", rows, "text,[/i]")
    write(tmp_path / "test.csv", rows[:3], "text,[/i]")
    main([str(tmp_path), "--data.label_column", "1", "--data.val_fraction", "0.1"])
    page = capsys.readouterr().out
    assert "[red]a[/b]:smile:" in page and "\\x1b[2Jb" in page and "'[/i]'" in page and "\x1b" not in page
    assert "of 3 test rows" in page and "p95" in page and "Fingerprint: " in page


@pytest.mark.slow
def test_it_imports_no_torch_and_survives_an_ascii_terminal(tmp_path):
    path = write(tmp_path / "a.csv", [(text, label.replace("a", "好")) for text, label in ROWS])
    code = f"import sys, lightning_text.cli.inspect as i; i.main([{path!r}]); assert 'torch' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, b"\\u597d" in done.stdout) == (0, True), done.stderr
