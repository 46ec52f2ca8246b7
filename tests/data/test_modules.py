import numpy as np
import pytest
import torch

from lightning_text.data import ClassificationDataModule, QAMatchingDataModule, TextDataModule, tokenized
from lightning_text.data.loaders import ContestLoader, EvaluationLoader, Negatives, Shard, TrainLoader
from lightning_text.errors import UserError


@pytest.fixture
def pets(tmp_path):
    rows = ["Cat cat dog,a,train", "dog bird,b,train", "dog,b,train", "fish dog,a,val", "Horse emu yak,b,test"]
    (tmp_path / "pets.csv").write_text("\n".join(["text,label,split", *rows]))
    (tmp_path / "vectors.txt").write_text("the 9 9\ndog 1 2\nhorse 3 4\nCat 5 6\nfish 7 8\n")
    return {"dataset": str(tmp_path / "pets.csv"), "split_column": "split", "vectors": str(tmp_path / "vectors.txt")}


def test_statistics_come_from_train_alone(pets):
    schema = ClassificationDataModule(**pets).schema
    assert (schema.vocabulary.words, schema.vocabulary.counts.tolist()) == (["", "dog", "cat", "bird"], [0, 3, 2, 1])
    assert (schema.label_counts, schema.vector_coverage) == ([1, 2], 5 / 6)
    assert ClassificationDataModule(**pets, min_count=2).schema.vocabulary.words == ["", "dog", "cat"]
    assert ClassificationDataModule(**pets, lowercase=False).schema.vocabulary.words[2:] == ["Cat", "bird", "cat"]


def test_words_outside_train_keep_their_vectors_up_to_the_cap(pets):
    schema = ClassificationDataModule(**pets).schema
    extra = dict(zip(schema.vocabulary.extra_words, schema.extra_vectors.tolist()))
    assert extra == {"fish": [7, 8], "horse": [3, 4], "the": [9, 9]}
    assert ClassificationDataModule(**pets, max_extra_words=2).schema.vocabulary.extra_words == ["fish", "horse"]


def test_unknown_words_share_an_id_but_not_a_key(pets):
    text = ClassificationDataModule(**pets).split("test").batch(np.array([0])).text
    assert (text.tokens(), text.strings()) == ([["Horse", "emu", "yak"]], ["Horse emu yak"])
    ids, index = text.distinct_ids()
    assert ids[index].tolist() == [5, 0, 0]
    assert len(set(text.keys.tolist())) == 3


def test_cut_texts_are_counted(pets):
    data = ClassificationDataModule(**pets, max_length=2)
    assert [len(data.split(name).truncated) for name in ("train", "val", "test")] == [1, 0, 1]


def test_a_corpus_is_tokenised_once(pets, monkeypatch):
    ClassificationDataModule(**pets).split("train")
    monkeypatch.setattr(tokenized, "Indexer", None)
    assert len(ClassificationDataModule(**pets, lowercase=False, min_count=2).split("train")) == 3


def test_a_datamodule_refuses_another_task():
    with pytest.raises(UserError, match="is for the task 'qa'"):
        QAMatchingDataModule(task="nli")


def train_rows(split, epoch, shard=None, seed=0):
    loader = TrainLoader(split, 64, bucket=True, seed=seed, epoch=lambda: epoch, shard=shard or Shard())
    batches = [batch.rows.tolist() for batch in loader]
    assert len(batches) == len(loader)
    return batches


def test_each_epoch_has_every_row_in_a_new_order():
    split = TextDataModule("sample_documents").split("train")
    first = train_rows(split, 0)
    assert sorted(row for batch in first for row in batch) == list(range(len(split)))
    assert first == train_rows(split, 0) != train_rows(split, 1) != train_rows(split, 1, seed=1)
    assert np.mean([split.sizes[batch].std() for batch in first]) < split.sizes.std() / 3


@pytest.mark.parametrize(("min_batches", "ranks", "passes"), [(1, 1, 1), (4, 1, 1), (5, 1, 2), (9, 1, 3), (4, 2, 2)])
def test_a_small_split_is_repeated_whole_to_fill_an_epoch(min_batches, ranks, passes):
    split = TextDataModule("sample_sentences").split("train")
    settings = {"bucket": False, "seed": 0, "epoch": lambda: 0, "min_batches": min_batches}
    loaders = [TrainLoader(split, -(-len(split) // 4), shard=Shard(rank, ranks), **settings) for rank in range(ranks)]
    batches = [tuple(batch.rows) for loader in loaders for batch in loader]
    assert min_batches <= len(loaders[0]) == len(batches) / ranks
    assert set(np.bincount(np.concatenate(batches))) == {passes}
    assert len(set(batches)) == len(batches)


@pytest.mark.parametrize("ranks", [2, 3, 50])
def test_ranks_take_equal_steps_and_cover_the_rows(ranks):
    split = TextDataModule("sample_documents").split("train")
    shards = [train_rows(split, 0, Shard(rank, ranks)) for rank in range(ranks)]
    assert len({len(shard) for shard in shards}) == 1
    assert len({row for shard in shards for batch in shard for row in batch}) == len(split)
    scored = [[batch.rows for batch in EvaluationLoader(split, 300, Shard(rank, ranks))] for rank in range(ranks)]
    assert len({len(shard) for shard in scored}) == 1
    assert sorted(row for shard in scored for rows in shard for row in rows if row >= 0) == list(range(len(split)))


@pytest.mark.parametrize("negatives", [Negatives(2, "question"), Negatives(None, "question"), Negatives(9, "all")])
def test_a_contest_is_one_correct_answer_and_wrong_ones(tmp_path, negatives):
    # "yes" is correct for q0 and a wrong candidate of q1; q2 has no wrong answer of its own.
    rows = [("q0", "yes", 1), ("q0", "sure", 1), *(("q0", f"no{i}", 0) for i in range(3))]
    rows += [("q1", "maybe", 1), ("q1", "yes", 0), ("q2", "fine", 1)]
    lines = [f"{q},{a},{label},{split}" for split in ("train", "val", "test") for q, a, label in rows]
    (tmp_path / "qa.csv").write_text("\n".join(["question,answer,label,split", *lines]))
    split = QAMatchingDataModule(str(tmp_path / "qa.csv"), split_column="split").split("train")
    (batch,) = ContestLoader(split, 20, bucket=False, seed=0, epoch=int, shard=Shard()).against(negatives)
    pairs, sizes = list(zip(batch.text.strings(), batch.pair.strings())), {}
    for contest in np.split(np.arange(len(batch)), np.cumsum(batch.contests)[:-1]):
        assert [(*pairs[row], 1) in rows for row in contest] == [True] + [False] * (len(contest) - 1)
        assert torch.equal(batch.labels[contest], (torch.arange(len(contest)) == 0).long())
        assert len({pairs[row][0] for row in contest}) == 1
        sizes[pairs[contest[0]][0]] = len(contest) - 1
    assert sizes == {2: {"q0": 2, "q1": 1}, None: {"q0": 3, "q1": 1}, 9: {"q0": 5, "q1": 6, "q2": 6}}[negatives.count]
