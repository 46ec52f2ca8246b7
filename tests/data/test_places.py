"""Each row of a user's file can be found again in that file."""

import pandas as pd
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from tests.readers.conftest import to_bytes

HEADER = ("text", "label")
ROWS = [(f"text\n{n}", "ab"[n % 2]) for n in range(30)]
UNTIDY = [HEADER, *ROWS[:5], ("", "a"), ("", ""), *ROWS[5:20], ("no label", ""), ("", ""), *ROWS[20:]]
PANDAS = {
    "csv": pd.read_csv,
    "tsv": pd.read_table,
    "json": pd.read_json,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
}


def load(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_corpus(Source(str(path), **options))


def located(corpus, column):
    """Text to one column of its place, over all splits."""
    pairs = ((corpus.splits[split]["text"], corpus.places[split][column]) for split in corpus.splits)
    return {text: place for both in pairs for text, place in zip(*(c.to_pylist() for c in both), strict=True)}


@pytest.mark.parametrize("options", [{}, {"folds": 3, "fold": 1}, {"labels": ("b", "a")}])
@pytest.mark.parametrize("form", PANDAS)
def test_rows_join_with_pandas(tmp_path, form, options):
    path = tmp_path / f"data.{form}"
    corpus = load(path, to_bytes(form, UNTIDY), **options)
    rows = located(corpus, "row")
    assert len(rows) == len(ROWS)
    assert PANDAS[form](path)["text"][list(rows.values())].tolist() == list(rows)
    assert set(located(corpus, "file").values()) == {f"{path} [Sheet]" if form == "xlsx" else str(path)}
    assert all(table.column_names == list(HEADER) for table in corpus.splits.values())


def test_titles_and_empty_lines_are_lines_but_not_rows(tmp_path):
    content = 'Title\n\ntext,label\n"a\nb",x\n\n  \nc,y\ntext,label\nd,x\n'
    corpus = load(tmp_path / "data.csv", content, labels=("x", "y"))
    assert located(corpus, "row") == {"a\nb": 0, "c": 1, "d": 3}
    assert located(corpus, "line") == {"a\nb": 4, "c": 8, "d": 10}


def test_a_text_that_is_a_file_is_named_by_it(tmp_path):
    for label in "ab":
        (tmp_path / "data" / label).mkdir(parents=True)
        (tmp_path / "data" / label / "1.txt").write_text(label)
    corpus = load_corpus(Source(str(tmp_path / "data"), labels=("a", "b")))
    assert located(corpus, "file") == {label: str(tmp_path / "data" / label / "1.txt") for label in "ab"}


def test_places_are_no_part_of_the_fingerprint(tmp_path):
    tidy = load(tmp_path / "tidy.csv", to_bytes("csv", [HEADER, *ROWS]))
    untidy = load(tmp_path / "untidy.csv", to_bytes("csv", UNTIDY))
    assert located(tidy, "row") != located(untidy, "row")
    assert tidy.fingerprint == untidy.fingerprint
    for name in ("tidy.csv", "untidy.csv"):  # As the first release gave it
        assert load_corpus(Source(str(tmp_path / name), version=1)).fingerprint == "413ca0afaa685e5d"
    assert load_corpus(Source("sample_nli")).places == {}
