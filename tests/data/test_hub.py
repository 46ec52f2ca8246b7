# ruff: noqa: F401, F811 (fixtures are imported by name)
from dataclasses import replace

import pytest

from lightning_text.data import catalogue
from lightning_text.data.catalogue.loading import load_split
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError
from lightning_text.store.files import cache_dir
from tests.data.loopback import local_datasets, offline


@pytest.fixture
def repo(tmp_path, local_datasets):
    """Writes splits as Parquet files that carry a ClassLabel, as the Hub's do."""

    def write(names, **splits):
        for split, columns in splits.items():
            dataset = local_datasets.Dataset.from_dict(columns)
            if names:
                label = local_datasets.ClassLabel(names=names)
                several = isinstance(columns["label"][0], list)
                dataset = dataset.cast_column("label", local_datasets.List(label) if several else label)
            dataset.to_parquet(tmp_path / "repo" / f"{split}.parquet")
        return str(tmp_path / "repo")

    (tmp_path / "repo").mkdir()
    return write


def use_hub_copy(monkeypatch, name, folder):
    entry = catalogue.ENTRIES[name]
    monkeypatch.setitem(catalogue.ENTRIES, name, replace(entry, hub=replace(entry.hub, repo=folder, config=None)))


def reviews(labels):
    return {"sentence": [f"review number {i} is here" for i in range(len(labels))], "label": labels}


@pytest.mark.slow
def test_class_ids_become_names_and_hidden_labels_are_dropped(repo):
    folder = repo(["good", "bad"], train=reviews([0, 1] * 10 + [-1]), validation=reviews([0]), test=reviews([-1] * 7))
    corpus = load_corpus(Source(f"hf:{folder}"))
    assert [corpus.labels[i] for i in corpus.splits["val"]["label"].to_pylist()] == ["good"]
    assert {split: len(table) for split, table in corpus.splits.items()} == {"train": 18, "val": 1, "test": 2}
    assert any("labels are hidden" in note for note in corpus.notes)


@pytest.mark.slow
def test_lists_of_class_ids_are_multilabel(repo):
    corpus = load_corpus(Source(f"hf:{repo(['a', 'b', 'c'], train=reviews([[0, 2], [1]] * 10))}"))
    assert corpus.multilabel and corpus.labels == ["a", "b", "c"]
    assert set(map(tuple, corpus.splits["train"]["label"].to_pylist())) == {(0, 2), (1,)}


@pytest.mark.slow
def test_csv_words_stay_literal(tmp_path, local_datasets):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo" / "train.csv").write_text("text,label\n" + "null,NA\nNone,EU\n" * 10)
    corpus = load_corpus(Source(f"hf:{tmp_path / 'repo'}", val_fraction=0, test_fraction=0))
    assert corpus.labels == ["EU", "NA"]
    assert set(corpus.splits["train"]["text"].to_pylist()) == {"null", "None"}


@pytest.mark.slow
def test_a_hub_dataset_is_public_and_a_local_folder_is_not(repo, monkeypatch):
    from lightning_text.data import hub

    folder = repo(["bad", "good"], train=reviews([0, 1] * 10))
    assert load_corpus(Source(f"hf:{folder}")).private
    files = hub.fetch(folder, None)
    monkeypatch.setattr(hub, "fetch", lambda *asked: {("owner/name", "en"): files}[asked])
    corpus = load_corpus(Source("hf:owner/name:en"))
    assert not corpus.private and corpus.name == "hf:owner/name:en"


@pytest.mark.slow
def test_the_catalogue_falls_back_to_the_hub_and_then_stays_offline(repo, monkeypatch, offline):
    pairs = {"premise": ["a", "b", "c"], "hypothesis": ["x", "y", "z"], "label": [2, -1, 0]}
    use_hub_copy(monkeypatch, "snli", repo(None, train=pairs, validation=pairs, test=pairs))
    corpus = load_corpus(Source("snli"))
    rows = [(row["text"], row["pair"], corpus.labels[row["label"]]) for row in corpus.splits["test"].to_pylist()]
    assert rows == [("a", "x", "contradiction"), ("c", "z", "entailment")]
    assert corpus.partial == ["train", "val", "test"]
    assert load_corpus(Source("snli")).fingerprint == corpus.fingerprint
    assert len(offline) == 1


@pytest.mark.slow
def test_the_hub_copy_follows_the_same_protocol(repo, monkeypatch):
    rows = {"question_id": ["Q1", "Q1", "Q2"], "question": ["a", "a", "b"], "answer": [*"xyz"], "label": [0, 1, 0]}
    use_hub_copy(monkeypatch, "wikiqa", repo(None, test=rows))
    assert load_split("wikiqa", "test")["pair"].to_pylist() == ["x", "y"]


@pytest.mark.slow
def test_scitail_is_read_from_its_snli_format(repo, monkeypatch):
    assert catalogue.ENTRIES["scitail"].hub.config == "snli_format"
    rows = {"sentence1": ["a", "b"], "sentence2": ["x", "y"], "gold_label": ["entailment", "neutral"]}
    use_hub_copy(monkeypatch, "scitail", repo(None, test=rows))
    assert load_split("scitail", "test").to_pydict() == {"text": [*"ab"], "pair": [*"xy"], "label": [1, 0]}


@pytest.mark.slow
def test_a_truncated_copy_is_fetched_again(repo):
    source = Source(f"hf:{repo(['bad', 'good'], train=reviews([0, 1] * 10))}")
    whole = load_corpus(source).fingerprint
    [copy] = cache_dir().glob("hub/*/train.parquet")
    copy.write_bytes(copy.read_bytes()[:99])
    assert load_corpus(source).fingerprint == whole


@pytest.mark.slow
def test_a_folder_that_datasets_cannot_load_is_a_user_error(tmp_path, local_datasets):
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="could not be loaded"):
        load_corpus(Source(f"hf:{tmp_path / 'empty'}"))


def test_no_network_fails_before_datasets_retries(offline):
    with pytest.raises(UserError, match="Hub could not be reached"):
        load_corpus(Source("hf:owner/name"))
    assert len(offline) == 1
