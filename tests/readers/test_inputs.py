import datetime
import gzip
import json
from itertools import islice

import pytest

from lightning_text.errors import UserError
from lightning_text.readers.inputs import InputRow, read_inputs

TABLE = [("id", "Review"), ("007", "good, really"), ("008", ""), ("009", "NA")]


@pytest.mark.parametrize("form", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "csv.gz"])
def test_one_row_out_for_each_row_in_from_a_file_or_a_pipe(files, pipe, form):
    rows = files.inputs(TABLE, f"data.{form}")
    assert [(row.text, row.pair, row.group) for row in rows] == [(text, None, None) for _, text in TABLE[1:]]
    assert [row.fields for row in rows] == [dict(zip(TABLE[0], row)) for row in TABLE[1:]]
    pipe((files.folder / f"data.{form}").read_bytes())
    assert list(read_inputs("-", pairs=False)) == rows


@pytest.mark.parametrize(
    "lines",
    [
        ["good, really", "", "bad, sadly"],
        ["review, please", "yes, later"],
        ["text", "a\tb", '"open'],
        ["[laughs] fine", "{curly}", "[1]"],
        ["one, two", "text, label", "three", "four, five", "six, seven"],
    ],
)
def test_plain_lines(files, pipe, lines):
    expected = [InputRow(line, None, None, {"text": line}, n) for n, line in enumerate(lines, 1)]
    content = "\n".join(lines) + "\n"
    assert files.inputs(content, "data.txt", hints={"text": "review", "label": "label"}) == expected
    pipe(content.encode("utf-16"))
    assert list(read_inputs("-", pairs=False)) == expected


@pytest.mark.parametrize("name", ["data.txt", "data.tsv"])
def test_plain_pairs(files, name):
    rows = files.inputs('a, b\t"c\n\nd\t\n', name, pairs=True)
    assert [(row.text, row.pair) for row in rows] == [("a, b", '"c'), ("", ""), ("d", "")]
    with pytest.raises(UserError, match="line 2: this model reads pairs, but the line has 0 tabs"):
        files.inputs("a\tb\nc\n", name, pairs=True)


def test_a_csv_of_one_column(files):
    assert [row.text for row in files.inputs('text\na, b\n""\n"c\nd"\n')] == ["a, b", "", "c\nd"]
    with pytest.raises(UserError, match=r"If that is a header.*--data.text_column 0\.$"):
        files.inputs("first\nsecond\n")
    assert [row.text for row in files.inputs("first\nsecond\n", text_column=0)] == ["first", "second"]


def test_options_beat_hints_which_beat_usual_names(files):
    content, hints = "text,Meinung,other\na,b,c\n", {"text": "meinung"}
    assert files.inputs(content)[0].text == "a"
    assert files.inputs(content, hints=hints)[0].text == "b"
    assert files.inputs(content, hints=hints, text_column="other")[0].text == "c"
    assert files.inputs("text,other\na,c\n", hints=hints)[0].text == "a"
    assert files.inputs("1\tb\n0\tc\n", "data.txt", hints={"text": "1", "label": "0"})[0].text == "b"


def test_questions_keep_their_ids_and_lines(files):
    notes = []
    rows = files.inputs('qid,question,answer\n1,who?,"Ann\nLee"\n\n,why?,so\n', pairs=True, on_note=notes.append)
    assert [(row.text, row.pair, row.group, row.line) for row in rows] == [
        ("who?", "Ann\nLee", "1", 2),
        ("why?", "so", None, 5),
    ]
    assert "group from column 'qid'" in notes[0] and "skipped 1 blank row" in notes[1]


def test_fields_are_ready_for_json(files):
    table = [("text", "day", "score", "raw", "tags"), ("a", datetime.date(2024, 1, 2), float("nan"), b"x", [1])]
    fields = files.inputs(table, "data.parquet")[0].fields
    expected = {"text": "a", "day": "2024-01-02", "score": None, "raw": "x", "tags": [1]}
    assert json.loads(json.dumps(fields, allow_nan=False)) == expected


def test_small_json_inputs(files):
    assert [row.text for row in files.inputs('["a", "", "b"]', "data.json")] == ["a", "", "b"]
    assert [row.text for row in files.inputs('{"text": "a", "spans": [{"at": 1}]}', "data.jsonl")] == ["a"]


def test_empty_and_missing_inputs(files):
    assert files.inputs("") == files.inputs("text,id\n") == files.inputs("", "data.txt") == []
    with pytest.raises(UserError, match=r"gone\.csv: no such file"):
        next(read_inputs(str(files.folder / "gone.csv"), pairs=False))


@pytest.mark.parametrize(
    ("start", "row"), [("", "é text\n"), ("id,text\n", "7,é text\n"), ("[", '{"text": "é text"},')]
)
def test_a_pipe_is_read_only_as_far_as_needed(pipe, start, row):
    stream = pipe((start + row * 400_000).encode())
    rows = read_inputs("-", pairs=False)
    assert {row.text for row in islice(rows, 40_000)} == {"é text"}
    assert stream.tell() < len(stream.getvalue()) / 5


def test_bad_bytes_late_in_a_pipe_name_their_line(pipe):
    pipe(gzip.compress((b"plain text " * 100 + b"\n") * 1000 + b"caf\xe9\n"))
    with pytest.raises(UserError, match="standard input, line 1001: this is not valid utf-8"):
        list(read_inputs("-", pairs=False))
