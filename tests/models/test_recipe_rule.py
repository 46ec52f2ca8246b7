"""The rule that fits a recipe to its data, and that whatever a user states wins over it."""

import numpy as np
import pytest
import torch
import yaml

import lightning_text
from lightning_text.data import TextDataModule, recipe_rule
from lightning_text.data.loaders import EnoughSteps, Shard, TrainLoader
from lightning_text.errors import UserError
from lightning_text.models.registry import registry
from lightning_text.models.words import WordModel
from lightning_text.store.files import shipped
from lightning_text.text.lexicon import UNKNOWN
from tests.support import built, trainer, write_tiny


@pytest.mark.parametrize(
    ("batches", "tokens", "labels", "epochs", "passes"),
    [
        pytest.param(16, 20_000, 2, 8, 3, id="a thousand sentences"),
        pytest.param(16, 20_000, 2, 3, 9, id="the same steps in fewer epochs"),
        pytest.param(235, 130_000, 150, 3, 2, id="many labels"),
        pytest.param(235, 130_000, 2, 3, 1, id="as many rows with two labels"),
        pytest.param(1, 100, 2, 8, 8, id="a handful of rows"),
        pytest.param(28, 750_000, 5, 3, 2, id="few but long documents"),
        pytest.param(1, 6_000_000, 1000, 3, 1, id="a large corpus, whatever its batches"),
    ],
)
def test_passes_follow_the_data(batches, tokens, labels, epochs, passes):
    assert recipe_rule.passes_per_epoch(batches=batches, tokens=tokens, labels=labels, epochs=epochs) == passes


def test_an_epoch_has_the_rules_passes_unless_min_batches_is_stated(tmp_path):
    def rows(**options):
        data = TextDataModule(**write_tiny("classification", tmp_path), batch_size=1, **options)
        loader = data.train_dataloader()
        seen = np.concatenate([batch.rows for batch in loader])
        assert len(seen) == len(loader)
        return np.bincount(seen).tolist()

    assert rows(min_batches="auto", planned_epochs=8) == [4] * 12
    assert rows(min_batches="auto", planned_epochs=40) == [1] * 12
    assert rows(min_batches=24, planned_epochs=8) == [2] * 12
    assert rows() == [1] * 12


def test_more_ranks_add_passes_only_where_they_leave_too_few_steps(tmp_path):
    split = TextDataModule(**write_tiny("classification", tmp_path)).split("train")

    def passes(epochs):
        settings = {"bucket": False, "seed": 0, "epoch": lambda: 0, "min_batches": EnoughSteps(3, epochs)}
        return [TrainLoader(split, 1, shard=Shard(0, ranks), **settings).passes for ranks in (1, 2)]

    assert (passes(30), passes(70)) == ([1, 2], [1, 1])


def test_min_count_rises_with_the_corpus(tmp_path, monkeypatch):
    assert [recipe_rule.min_count(n, pairs=False) for n in (10, 750_000, 2_500_000, 10**9)] == [1, 1, 3, 6]

    def words(kind, min_count):
        return TextDataModule(**write_tiny(kind, tmp_path / kind), min_count=min_count).schema.vocabulary.words

    assert words("classification", "auto") == words("classification", 1)
    monkeypatch.setattr(recipe_rule, "_TOKENS_PER_COUNT", 1)
    assert words("classification", "auto") == words("classification", 6) != words("classification", 1)
    assert words("nli", "auto") == words("nli", 1)


@pytest.mark.parametrize(
    ("vectors", "options", "rate"),
    [
        (False, {}, 0.01),
        (False, {"optimizer": "adadelta", "lr": 1.0}, 25),
        (False, {"optimizer": "sgd"}, 0.002),
        (False, {"embedding_lr": 0.3}, 0.3),
        (False, {"embedding_lr": None}, 0.002),
        (True, {}, 0.0005),
        (True, {"pretrained_lr": None}, 0.002),
        (True, {"embedding_lr": 0.3}, 0.3),
    ],
)
def test_the_tables_rate(tmp_path, vectors, options, rate):
    recipe = {"lr": 0.002, "embedding_lr": "auto", "pretrained_lr": 0.0005} | options
    model, _, _ = built("han", "classification", tmp_path, {} if vectors else {"vectors": None}, **recipe)
    model.trainer = trainer()
    rates = {(group["rows"], group["lr"]) for group in model.configure_optimizers().param_groups}
    assert rates == {(True, rate), (False, recipe["lr"])}


def test_rare_words_are_read_as_unknown_more_often_and_only_in_training(tmp_path):
    model, _, batch = built("han", "classification", tmp_path, {"vectors": None}, rare_word_dropout=0.5)
    embedder, ids = model.embedder, batch.text.lexicon.ids[batch.text.forms]
    own, unknown = embedder.table.weight[ids], embedder.table.weight[UNKNOWN]
    assert torch.equal(embedder(batch.text).values, own)
    embedder.train()
    read = torch.stack([embedder(batch.text).values for _ in range(400)])
    dropped = (read == unknown).all(-1)
    assert torch.equal(dropped, (read != own).any(-1))
    assert dropped.double().mean(0).numpy() == pytest.approx(1 / (1 + model.schema.vocabulary.counts[ids]), abs=0.1)


def test_words_with_pretrained_vectors_are_not_dropped(tmp_path):
    model, _, batch = built("han", "classification", tmp_path, rare_word_dropout=0.5)
    whole = model.embedder(batch.text).values
    assert torch.equal(model.embedder.train()(batch.text).values, whole)


def test_another_word_than_auto_is_refused():
    with pytest.raises(UserError, match="min_batches must be a whole number, at least 1, or auto, not 'many'"):
        TextDataModule(min_batches="many")
    with pytest.raises(UserError, match="min_count must be a whole number, at least 1"):
        TextDataModule(min_count=0)


@pytest.mark.parametrize("name", [name for name, entry in registry().items() if issubclass(entry.load(), WordModel)])
def test_every_word_models_config_follows_the_rule(name):
    config = yaml.safe_load(shipped(f"configs/{name}.yaml").read_text())
    data = config["data"]
    assert config["model"]["init_args"]["embedding_lr"] == data["min_count"] == "auto"
    if name != "mwan":  # It states more steps.
        assert (data["min_batches"], data["planned_epochs"]) == ("auto", config["trainer"]["max_epochs"])


def test_a_run_under_the_rule_resumes_exactly(tmp_path):
    dataset = write_tiny("classification", tmp_path)["dataset"]
    options = {"model.schedule": "constant", "model.embedding_dim": 8, "model.hidden_size": 4, "wandb": False}
    options |= {"data.planned_epochs": 16, "patience": None, "test": False}

    def last(folder, epochs, **where):
        lightning_text.fit("han", dataset, options=options | {"trainer.max_epochs": epochs} | where, run_dir=folder)
        return torch.load(folder / "last.ckpt", weights_only=True)

    whole = last(tmp_path / "whole", 2)
    last(tmp_path / "parts", 1)
    resumed = last(tmp_path / "parts", 2, ckpt_path=tmp_path / "parts")
    assert whole["global_step"] == resumed["global_step"] == 8
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], rtol=0, atol=0)
