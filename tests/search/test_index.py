"""Writing an index, and searching it from Python, the command line and the server."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import lightning_text
from lightning_text import UserError
from lightning_text.inference import indexing
from lightning_text.runtime import index_files
from lightning_text.runtime.server.app import create_app
from tests.runtime.bundles import STORED
from tests.search.help_centre import ARTICLES, pairs, write_csv

pytestmark = pytest.mark.xdist_group("search")
ROWS = [{"id": f"A{n}", "answer": text, "score": "high"} for n, text in enumerate(ARTICLES)]
QUESTION = pairs()[9]["question"]  # Of the second article


@pytest.fixture(scope="module")
def made(runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    return lightning_text.index(runs / "qa_cnn", write_csv(folder / "articles.csv", ROWS), folder / "index").folder


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made, tmp_path / "index")


def test_results_carry_the_collections_columns(made, lt_run):
    code, out, err = lt_run("search", "--ckpt_path", made, "--text", QUESTION, "--top_k", 3)
    assert code == 0, err
    line = json.loads(out)
    assert line == {"text": QUESTION, "results": lightning_text.search(made, QUESTION, 3)}
    best = line["results"][0]
    assert best == {
        "id": "A1",
        "answer": ARTICLES[1],
        "input_score": "high",
        "index": 1,
        "score": best["score"],
        "rank": 1,
    }
    assert [row["rank"] for row in line["results"]] == [1, 2, 3]
    assert len(lightning_text.search(made, QUESTION, 1000)) == 28


def test_the_best_rows_are_those_of_a_plain_comparison(runs, made):
    index, run = lightning_text.load(made), lightning_text.load(runs / "qa_cnn")
    index.first_stage.bm25_weight = 0
    questions = [row["question"] for row in pairs()[::30]]
    for question, results in zip(questions, index.search(questions), strict=True):
        plain = run.rank(question, ARTICLES)[:10]
        np.testing.assert_allclose([row["score"] for row in results], [row["score"] for row in plain], atol=1e-5)
        assert results[0]["index"] == plain[0]["index"]


def test_a_file_of_questions_gets_a_line_for_each_row(made, lt_run, tmp_path):
    file = write_csv(tmp_path / "asked.csv", [{"n": "1", "question": QUESTION}, {"n": "2", "question": " "}])
    code, out, err = lt_run("search", "--ckpt_path", made, "--input", file)
    first, second = map(json.loads, out.splitlines())
    assert (code, first["n"], len(first["results"]), second["results"]) == (0, "1", 10, [])
    assert "Rows with no question" in err


def test_the_server(made):
    client = TestClient(create_app(lightning_text.load(made)))
    assert client.post("/search", json={"query": QUESTION, "top_k": 2}).json() == lightning_text.search(
        made, QUESTION, 2
    )
    assert len(client.post("/search", json={"query": QUESTION}).json()) == 10
    for body in ({"query": " "}, {"query": "a", "top_k": 0}, {"query": "a", "top_k": 10**6}, {"top_k": 1}):
        assert client.post("/search", json=body).status_code == 422
    assert client.get("/info").json()["index"] == {"answers": 28, "reranker": None}
    refused = TestClient(create_app(lightning_text.load(STORED / "han"))).post("/search", json={"query": "a"})
    assert refused.status_code == 422 and "lt-run index" in refused.json()["error"]


def test_indexing_again_encodes_only_what_changed(runs, made, copy, tmp_path, monkeypatch):
    rows, opened = [{"answer": "A new one"}, *({"answer": text} for text in ARTICLES[:0:-1])], lightning_text.load(copy)
    monkeypatch.setattr("lightning_text.inference.export.writing.write_for_index", None)  # Nor does it export again.
    again = lightning_text.index(runs / "qa_cnn", rows, copy)
    assert (again.answers, again.encoded, len(list(copy.iterdir()))) == (28, 1, 2)
    fresh = lightning_text.index(made, pd.DataFrame(rows), tmp_path / "fresh")
    assert fresh.encoded == 28
    found, expected = (pd.DataFrame(lightning_text.search(each, QUESTION)) for each in (again, fresh))
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)
    assert opened.search(QUESTION) == lightning_text.search(made, QUESTION)  # One that is open keeps its own copy.
    assert pickle.loads(pickle.dumps(opened)).search(QUESTION) == lightning_text.search(again, QUESTION)


def test_another_model_or_damaged_vectors_are_encoded_afresh(runs, copy, tmp_path):
    (vectors,) = copy.glob("*/vectors.bin")
    vectors.write_bytes(vectors.read_bytes()[::-1])
    with pytest.raises(UserError, match=r"damaged: vectors\.bin"):
        lightning_text.load(copy)
    assert lightning_text.index(copy, ARTICLES, copy).encoded == 28
    assert (
        lightning_text.index(lightning_text.export(runs / "qa_cnn", tmp_path / "b", "int8"), ARTICLES, copy).encoded
        == 28
    )


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_leaves_the_earlier_index(made, copy, monkeypatch, failure):
    def fail(*_):
        raise failure

    before = sorted(copy.rglob("*"))
    monkeypatch.setattr(indexing.os, "fsync", fail)
    with pytest.raises(UserError if isinstance(failure, OSError) else KeyboardInterrupt):
        lightning_text.index(copy, ["Other"], copy)
    assert sorted(copy.rglob("*")) == before
    assert lightning_text.search(copy, QUESTION) == lightning_text.search(made, QUESTION)


def test_a_reader_that_is_overtaken_opens_the_new_index(copy, monkeypatch):
    read = index_files.read_contents

    def replaced_first(*arguments):
        monkeypatch.setattr(index_files, "read_contents", read)
        lightning_text.index(copy, ["Other"], copy)
        return read(*arguments)

    monkeypatch.setattr(index_files, "read_contents", replaced_first)
    assert [row["text"] for row in lightning_text.search(copy, QUESTION)] == ["Other"]


@pytest.mark.parametrize("model", ["bm25", "qa_cnn"])
def test_the_end_of_a_long_answer_is_searched(runs, tmp_path, model):
    long = "Nothing of note is here. " * 400 + "\n".join([ARTICLES[1]] * 12)
    made = lightning_text.index(runs / model, [ARTICLES[0], *ARTICLES[2:], long], tmp_path / "index", runs / "ap_cnn")
    results = lightning_text.search(made, QUESTION, top_k=28)
    assert made.passages > 35 and len({row["index"] for row in results}) == 28
    index = lightning_text.load(made)
    index.reranker = None
    assert index.search(QUESTION)[0]["text"] == long


def test_duplicates_and_empty_rows_are_left_out_and_rows_keep_their_numbers(made, lt_run, tmp_path):
    rows = [{"question": "q", "answer": text} for text in ("", ARTICLES[1], ARTICLES[1].upper(), ARTICLES[2])]
    file = write_csv(tmp_path / "faq.csv", rows)
    code, out, err = lt_run("index", "--ckpt_path", made, "--input", file, "--output", tmp_path / "new")
    assert code == 0 and "2 answers" in out and "1 row with no answer" in err and "1 row with the same answer" in err
    assert [row["index"] for row in lightning_text.search(tmp_path / "new", QUESTION)] == [1, 3]


def test_what_does_not_fit_gets_a_message_and_changes_nothing(runs, made, copy, lt_run, tmp_path):
    (tmp_path / "empty.csv").write_text("answer\n")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/index.json").write_text('{"my": "own"}')
    usual = {"--ckpt_path": made, "--input": runs / "pairs.csv", "--output": copy}
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for changed, message in [
        ({"--input": tmp_path / "empty.csv"}, "has no answers"),
        ({"--input": tmp_path / "empty.csv", "--output": tmp_path / "new"}, "has no answers"),
        ({"--input": tmp_path / "absent.csv"}, "no such file"),
        ({"--reranker": STORED / "han"}, "cannot rank answers"),
        ({"--reranker": runs / "bm25"}, "needs the whole collection"),
        ({"--ckpt_path": runs / "ap_cnn"}, "can be the --reranker"),
        ({"--output": runs}, "exists already"),
        ({"--output": tmp_path / "mine"}, "index.json cannot be read"),
    ]:
        code, _, err = lt_run("index", *(part for pair in (usual | changed).items() for part in pair))
        assert code == 2 and message in err, err
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "is not an index" in lt_run("search", "--ckpt_path", runs / "qa_cnn", "--text", "a")[2]
    assert "--text is empty" in lt_run("search", "--ckpt_path", made, "--text", " ")[2]
    with pytest.raises(UserError, match=r"questions\[1\] is empty"):
        lightning_text.search(made, ["a", ""])


def test_a_newer_format_is_refused(copy):
    manifest = json.loads((copy / "index.json").read_text())
    (copy / "index.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(UserError, match="Upgrade"):
        lightning_text.load(copy)
