"""Seeded property tests: what a library writes, we read back; and no bytes give anything but rows or a message."""

import csv
import io
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from lightning_text.errors import UserError

TRICKY = [
    '"',
    '""',
    ",",
    ";",
    "\t",
    "|",
    "\n",
    "\r\n",
    " ",
    "NA",
    "text",
    "label",
    "1.0",
    "{",
    "[",
    "\\",
    "'",
    "é",
    "好",
]
LETTERS = st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")
TEXTS = st.lists(st.sampled_from(TRICKY) | st.text(LETTERS, max_size=4), max_size=6).map("".join)
LABELS = ["pos", "NA", "3", "very bad"]
ROWS = st.lists(st.tuples(TEXTS, st.sampled_from(LABELS)), max_size=8).map(
    lambda rows: [*rows, *(("last", label) for label in LABELS)]
)


pytestmark = pytest.mark.slow


def seeded(test):
    quiet = settings(max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    return seed(2024)(quiet(test))


def clean(text):
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())


def kept(rows):
    return [(clean(text), label) for text, label in rows if clean(text)]


@pytest.mark.parametrize("form", ["csv", "json", "jsonl.gz", "parquet"])
@seeded
@given(rows=ROWS)
def test_rows_survive_every_format_and_each_dropped_one_is_counted(files, form, rows):
    corpus = files.read([("text", "label"), *rows], f"data.{form}")
    assert files.named(corpus) == kept(rows)
    dropped = len(rows) - len(kept(rows))
    assert (f"Skipped {dropped} row" in files.notes(corpus)) == bool(dropped)
    inputs = files.inputs([("text", "label"), *rows], f"data.{form}")
    assert [row.text for row in inputs] == [clean(text) for text, _ in rows]


@seeded
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Survey, 2024\n\n"]),
    label_first=st.booleans(),
)
def test_dialect_and_encoding_change_nothing(files, rows, delimiter, quoting, ending, encoding, title, label_first):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows(row[::-1] if label_first else row for row in [("Text", "Label"), *rows])
    assert files.rows((title + text.getvalue()).encode(encoding)) == kept(rows)


@seeded
@given(rows=ROWS)
def test_an_unquoted_tsv_never_loses_rows_to_its_quotes(files, rows):
    rows = [*((" ".join(text.split()), label) for text, label in rows), ('a 5" disk', "pos")]
    content = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
    assert files.rows(content, "data.tsv") == kept(rows)


@seeded
@given(labels=st.permutations(["b", "A", "10", "9", "yes", "é"]), size=st.integers(2, 6))
def test_label_order_ignores_row_order(files, labels, size):
    def order(names):
        return files.read([("text", "label"), *(("row", name) for name in names)]).labels

    assert order(labels[:size]) == order(sorted(labels[:size]))


@pytest.mark.parametrize("form", ["csv", "tsv", "json", "jsonl.gz", "parquet", "xlsx"])
@seeded
@given(place=st.floats(0, 1), cut=st.integers(0, 20), noise=st.binary(max_size=6) | TEXTS.map(str.encode))
def test_a_damaged_file_gives_rows_or_a_message(files, form, place, cut, noise):
    whole = files.write([("text", "label"), ('a "b", c', "x"), ("d\ne", "y")], f"data.{form}").read_bytes()
    at = int(place * len(whole))
    damaged = whole[:at] + noise + whole[at + cut :]
    with suppress(UserError):
        assert all(row[0] for row in files.rows(damaged, f"data.{form}"))
    with suppress(UserError):
        assert all(isinstance(row.text, str) for row in files.inputs(damaged, "piped"))
