import json
import os
import subprocess
import sys

import pyarrow as pa
import pytest

from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.corpus_cache import fingerprint
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError

ROWS = [(f"this is text number {i}", "good" if i % 2 else "bad") for i in range(40)]


def write_csv(path, rows=ROWS):
    path.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    return str(path)


def test_the_fingerprint_follows_content_not_the_file(tmp_path):
    lines = tmp_path / "other.jsonl"
    lines.write_text("".join(json.dumps({"label": label, "review": text}) + "\n" for text, label in ROWS))
    path = write_csv(tmp_path / "data.csv")
    first = load_corpus(Source(path)).fingerprint
    assert first == load_corpus(Source(str(lines))).fingerprint
    assert first != load_corpus(Source(path, split_seed=1)).fingerprint
    write_csv(tmp_path / "data.csv", [("edited", "bad"), *ROWS[1:]])
    assert first != load_corpus(Source(path)).fingerprint


def test_the_fingerprint_sees_boundaries_but_not_chunks():
    def of(texts, labels, chunked=False):
        table = pa.table({"text": ["x", *texts], "label": [[], *labels]}).slice(1)
        table = pa.concat_tables([table.slice(0, 1), table.slice(1)]) if chunked else table
        return fingerprint(Corpus("data", "classification", ["a", "b"], {"train": table}, multilabel=True))

    first = of(["ab", "c"], [[0], [1]])
    assert first == of(["ab", "c"], [[0], [1]], chunked=True)
    assert len({first, of(["a", "bc"], [[0], [1]]), of(["ab", "c"], [[0, 1], []]), of(["ab", "c"], [[1], [0]])}) == 4


def test_a_cached_load_is_memory_mapped_and_light(tmp_path):
    path = write_csv(tmp_path / "data.csv")
    corpus = load_corpus(Source(path))
    code = (
        "import sys, pyarrow; from lightning_text.data.sources import Source, load_corpus;"
        "corpus = load_corpus(Source(sys.argv[1]));"
        "print(corpus.fingerprint, pyarrow.total_allocated_bytes(), *sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    loaded, allocated, *modules = output.split()
    assert (loaded, allocated) == (corpus.fingerprint, "0")
    assert not {"torch", "datasets", "sklearn", "lightning_text.data.from_files"} & set(modules)


def test_scoring_follows_the_runs_labels_and_carves_nothing(tmp_path):
    path = write_csv(tmp_path / "data.csv", ROWS[:3])
    corpus = load_corpus(Source(path, labels=("good", "mixed", "bad")))
    assert corpus.labels == ["good", "mixed", "bad"] and list(corpus.splits) == ["val", "test"]
    assert corpus.splits["val"]["label"].to_pylist() == corpus.splits["test"]["label"].to_pylist() == [2, 0, 2]


def test_scoring_maps_multilabel_ids_by_name():
    def names(corpus):
        return [{corpus.labels[i] for i in ids} for ids in corpus.splits["test"]["label"].to_pylist()]

    own = load_corpus(Source("sample_multilabel"))
    assert names(load_corpus(Source("sample_multilabel", labels=("extra", *own.labels[::-1])))) == names(own)


def test_labels_come_off_after_carving():
    pairs, text = load_corpus(Source("sample_qa", folds=3)), load_corpus(Source("sample_qa", folds=3, task="text"))
    assert (text.task, text.labels, text.splits["test"].column_names) == ("text", [], ["text"])
    questions, answers = (pairs.splits["test"][column].to_pylist() for column in ("text", "pair"))
    assert text.splits["test"]["text"].to_pylist() == [*dict.fromkeys(questions), *answers]


def test_qa_can_be_classified_as_pairs():
    assert load_corpus(Source("sample_qa", task="nli")).task == "nli"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Source("imbd"), "Did you mean imdb"),
        (Source(""), "not a file"),
        (Source("hf:"), "needs a name"),
        (Source("sample_nli", task="classification"), "--data.task classification does not fit"),
        (Source("sample_nli", task="qa"), "--data.task qa does not fit"),
        (Source("sample_sentences", task="nli"), "--data.task nli does not fit"),
        (Source("sample_sentences", phrases=True), "--data.phrases"),
        (Source("sample_sentences", text_column=0), "--data.text_column"),
        (Source("sample_sentences", multilabel=True), "--data.multilabel"),
        (Source("sample_sentences", labels=("positive", "other")), "not trained on: 'negative'"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(UserError, match=message):
        load_corpus(source)


def test_a_mistyped_path_suggests_its_neighbour(tmp_path):
    write_csv(tmp_path / "reviews.csv")
    with pytest.raises(UserError, match=r"Did you mean .*reviews\.csv"):
        load_corpus(Source(str(tmp_path / "reveiws.csv")))


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="is a pipe"):
        load_corpus(Source(str(tmp_path / "pipe")))


def test_a_local_namesake_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sample_qa").mkdir()
    assert "./sample_qa" in load_corpus(Source("sample_qa")).notes[-1]
