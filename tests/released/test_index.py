"""A stored index, with vectors, BM25, a long answer and a reranker, still opens, searches and can be updated."""

import json
import shutil

import pytest

import lightning_text
from tests.conftest import ROOT

STORED = ROOT / "tests/fixtures/index1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())


def assert_as_stored(found):
    for results, expected in zip(found, EXPECTED.values(), strict=True):
        assert results == [row | {"score": pytest.approx(row["score"], abs=1e-4)} for row in expected]


def test_it_gives_the_same_results():
    assert_as_stored(lightning_text.search(STORED / "index", EXPECTED.keys(), 3))


def test_its_vectors_are_used_again(tmp_path):
    index = shutil.copytree(STORED / "index", tmp_path / "index")
    known = next(iter(EXPECTED.values()))[0]["answer"]
    assert lightning_text.index(index, [known, "A new answer"], index).encoded == 1
