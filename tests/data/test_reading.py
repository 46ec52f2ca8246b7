import json
import logging

import numpy as np
import pytest

from lightning_text.cli import inspect
from lightning_text.data import TextDataModule
from lightning_text.data.schema import Schema
from lightning_text.data.vectors import Pretrained, Vectors
from lightning_text.training.messages import describe_data


def write(folder, train, val):
    for name, texts in (("train", train), ("dev", val), ("test", val)):
        rows = "".join(f"{text},{'ab'[row % 2]}\n" for row, text in enumerate(texts))
        (folder / f"{name}.csv").write_text(f"text,label\n{rows}", encoding="utf-8")
    return str(folder)


@pytest.mark.parametrize(
    ("text", "since"),
    [
        ("plain", 1),
        ("a “café” on the Straße \u200b 很好", 1),
        ("Straße STRASSE", 2),
        ("very\u200bgood", 2),
        ("อาหารแย่", 2),
        ("good 👍🏽", 3),
    ],
)
def test_the_oldest_version_that_reads_a_corpus_alike(tmp_path, text, since):
    schema = TextDataModule(write(tmp_path, ["good", "bad"], ["fine", text])).schema
    assert (schema.tokenizer.version, schema.same_since) == (3, since)


def test_a_saved_schema_keeps_its_version_and_one_without_is_version_1(tmp_path):
    plain = TextDataModule(write(tmp_path, ["iyi", "sıkıcı"], ["İYİ", "SIKICI"])).schema.to_plain()
    assert Schema.from_plain(plain).vocabulary.ids(["İYİ", "SIKICI"]).tolist() == [1, 2]
    del plain["tokenizer"]["version"], plain["same_since"]
    old = Schema.from_plain(plain)
    assert (old.tokenizer.version, old.same_since) == (1, 1)
    assert old.vocabulary.ids(["İYİ", "SIKICI"]).tolist() == [0, 0]


def test_vectors_are_found_in_any_case():
    words = ["sıkıcı", "iyi", "Straße", "οδός", "sık", "sik"]
    pretrained = Pretrained(Vectors("tiny", words, np.arange(6.0)[:, None]))
    table, found = pretrained.table(["SIKICI", "İYİ", "STRASSE", "ΟΔΟΣ", "sık", "sik", "yok"])
    assert table[:, 0].tolist() == [0, 1, 2, 3, 4, 5, 0]
    assert found.tolist() == [True] * 6 + [False]


@pytest.mark.parametrize(("val", "share"), [(["GOOD new", "odd words"], 0.75), (["good bad", "bad new"], 0.25)])
def test_inspect_and_fit_warn_when_most_validation_tokens_are_unknown(tmp_path, capsys, caplog, val, share):
    folder, warning = write(tmp_path, ["good", "bad"], val), "of the validation tokens are unknown"
    inspect.main([folder, "--json"])
    assert json.loads(capsys.readouterr().out)["unknown_val_tokens"] == share
    inspect.main([folder])
    assert (warning in capsys.readouterr().out) == (share > 0.5)
    with caplog.at_level(logging.WARNING):
        describe_data(TextDataModule(folder))
    assert (f"75% {warning}" in caplog.text) == (share > 0.5)
