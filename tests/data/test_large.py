"""The paths for large corpora give what the plain ones do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_text.data import TextDataModule, corpus_cache, spilling, tokenized
from lightning_text.data.bulk_indexer import BulkIndexer
from lightning_text.data.from_files import collect
from lightning_text.text.indexer import Indexer
from lightning_text.text.tokenizer import Tokenizer

PARTS = [
    "One",
    "two",
    "don't",
    "3.5",
    ". ",
    "! ",
    " ",
    " ",
    "\n\n",
    "\t",
    "\xa0",
    "\x85",
    "<br>",
    "好。",
    "สวัสดี",
    "é",
    "x" * 150,
]
texts = st.lists(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), min_size=1, max_size=5)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(texts, min_size=1, max_size=3), st.integers(1, 8), st.sampled_from([1, 2]))
def test_the_bulk_indexer_equals_the_plain_one(columns, max_length, version):
    plain, bulk = (kind(Tokenizer("word", max_length, version)) for kind in (Indexer, BulkIndexer))
    for column in columns:
        for expected, found in zip(plain(column), bulk(column)):
            assert (found.tolist(), found.dtype) == (expected.tolist(), expected.dtype)
    assert bulk.spellings == plain.spellings


@pytest.mark.parametrize("options", [{}, {"tokenizer": "char"}, {"folds": 3}, {"max_train_rows": 50}])
def test_a_corpus_that_spills_to_disk_is_the_same_corpus(options, tmp_path, monkeypatch):
    rows = (f"Row {row} says {'so ' * (row % 7)}much. And {row % 13} more,{row % 3}\n" for row in range(300))
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(rows))

    def prepared(cache):
        monkeypatch.setenv("LT_CACHE_DIR", str(tmp_path / cache))
        return (data := TextDataModule(str(tmp_path / "rows.csv"), max_length=9, **options)), data.split("train")

    plain, whole = prepared("plain")
    for module, name in (
        (spilling, "LARGE"),
        (corpus_cache, "LARGE"),
        (collect, "CHUNK_CHARS"),
        (tokenized, "_BYTES_AT_ONCE"),
    ):
        monkeypatch.setattr(module, name, 500)
    spilt, parts = prepared("spilt")
    assert options.get("max_train_rows") or spilt.corpus.splits["train"]["text"].num_chunks > 1
    assert (spilt.corpus.fingerprint, spilt.corpus.splits) == (plain.corpus.fingerprint, plain.corpus.splits)
    assert spilt.corpus.places == plain.corpus.places and parts.truncated.tolist() == whole.truncated.tolist()
    first, second = (split.batch(np.arange(len(split))).text for split in (whole, parts))
    assert (first.tokens(), first.strings(), first.ids.tolist()) == (
        second.tokens(),
        second.strings(),
        second.ids.tolist(),
    )
