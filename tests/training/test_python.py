"""Training from Python, on tables in memory."""

import json
import pickle
import re
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch

import lightning_text
from lightning_text import HAN, TextDataModule, UserError, training
from lightning_text.models.registry import registry
from lightning_text.training import RunConfig
from tests.support import built, tiny_rows, trainer, write_tiny

SMALL = {"model.embedding_dim": 8, "model.filters": 4, "wandb": False}


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(f"the {thing} was {word}", label) for thing in range(20) for word, label in [("NA", "NA"), ("ok", "fine")]]
    return pd.DataFrame(rows, columns=["text", "label"], index=range(100, 140))


@pytest.mark.slow
def test_the_contract(frame):
    run = lightning_text.fit("textcnn", frame, options={"trainer.max_epochs": 3})
    assert run.result["val"] == json.loads((run.folder / "result.json").read_text())["val"]
    assert (run.result["epochs"], run.result["labels"], run.folder.parent.name) == (3, ["fine", "NA"], "runs")
    texts, model = ["the 3 was ok and then some more", "ok", "the 4 was NA"], lightning_text.load(run)
    np.testing.assert_allclose(model.embed(texts), [model.embed(text) for text in texts], atol=1e-6)
    assert len(np.unique(model.embed(texts), axis=0)) == 3
    assert model.embed([]).shape == (0, 300)


def test_every_kind_of_table_reads_as_its_file_does(frame):
    frame.to_csv("same.csv", index=False)
    named = datasets.Dataset.from_pandas(frame[::-1], preserve_index=False).class_encode_column("label")
    tables = [frame, frame.astype("category"), frame.to_dict("list"), named.select(range(39, -1, -1))]
    assert {TextDataModule(table).corpus.fingerprint for table in tables} == {
        TextDataModule("same.csv").corpus.fingerprint
    }


def test_a_column_of_mixed_types_is_read_as_text(frame):
    mixed = frame.assign(ticket=[1, "A-2", None, {"a": 1}] * 10, extra=[{}] * 40)
    for table in (mixed, mixed.to_dict("list")):
        assert TextDataModule(table).corpus.fingerprint == TextDataModule(frame).corpus.fingerprint
    assert isinstance(mixed["ticket"].iloc[0], int)
    assert TextDataModule(frame.assign(label=["a", ["a", "b"]] * 20)).corpus.labels == ["a", "b"]


@pytest.mark.parametrize("labels", [(3, 10), (False, True), (0.0, 1.0), ("3", "10"), ([1], [2, 3])])
def test_labels_keep_their_type(labels):
    table = pd.DataFrame({"text": [f"{word} {n}" for n in range(20) for word in ("no", "yes")], "label": labels * 20})
    model = lightning_text.load(lightning_text.fit("tfidf", table, options={"wandb": False}))
    assert repr(model.predict(["no", "yes"])) == repr(list(labels))
    assert set(map(type, model.labels)) == {type(np.ravel(labels[0]).tolist()[0])}


def test_a_dict_of_tables_keeps_its_splits(frame):
    parts = {"train": frame[:30], "validation": frame[30:34], "test": frame[34:]}
    loaded = datasets.DatasetDict({name: datasets.Dataset.from_pandas(part) for name, part in parts.items()})
    for splits in (parts, loaded):
        corpus = TextDataModule(splits).corpus
        assert {name: len(table) for name, table in corpus.splits.items()} == {"train": 30, "val": 4, "test": 6}


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        ("textcn", None, {}, "no model 'textcn'. The models are: abcnn1"),
        (HAN(), None, {}, "A model object trains with"),
        ("han", ["a", "b"], {}, "The dataset is a list"),
        ("han", {"text": ["a", "b"], "label": [0]}, {}, "same length"),
        ("han", None, {"trainer.callbacks": [pl.Callback()]}, "pass callback objects as `callbacks`"),
        ("han", None, {"model.hidden_sizes": 3}, "hidden_sizes"),
    ],
)
def test_mistakes_are_named(model, data, options, message):
    with pytest.raises(UserError, match=message):
        lightning_text.fit(model, data, options=options)


@pytest.mark.slow
def test_a_config_is_a_value_that_trains_as_the_command_does(frame, lt_run):
    frame.to_csv("rows.csv", index=False)
    layers = ["configs/textcnn.yaml", {"trainer": {"max_epochs": np.int64(2)}}, SMALL | {"data.dataset": "rows.csv"}]
    config = pickle.loads(pickle.dumps(RunConfig(layers, run_dir="python")))
    run = training.fit(config)
    code, out, _ = lt_run("fit", *RunConfig(layers, run_dir="typed").arguments())
    assert (code, json.loads(out)["test"]) == (0, run.result["test"])
    assert training.fit(RunConfig({"trainer.max_epochs": 3}, resume=run)).result["epochs"] == 3
    tuned = training.fit(RunConfig({"wandb": False}, init_from=run))
    assert tuned.result["pretrained"] == ["textcnn trained on rows"]


@pytest.mark.slow
def test_ctrl_c_stops_the_training_and_not_the_interpreter(frame):
    class Interrupt(pl.Callback):
        def on_train_batch_end(self, *args):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lightning_text.fit(HAN, frame, options={"wandb": False}, callbacks=[Interrupt()])


@pytest.mark.parametrize("kind", ["classification", "qa"])
def test_a_plain_trainer_and_its_model_predict_alike_in_row_order(tmp_path, kind):
    model, data = HAN(hidden_size=4), TextDataModule(**write_tiny(kind, tmp_path), eval_batch_size=5)
    fitter = trainer(max_epochs=1)
    fitter.fit(model, data)
    columns = list(zip(*(list(row.values())[:-1] for row in tiny_rows(kind))))
    expected = lightning_text.load(model).records(*map(list, columns))
    assert model.training
    found = [record for batch in fitter.predict(model, data) for record in batch]
    assert [record.pop("row") for record in found] == list(range(12))
    key = "score" if kind == "qa" else "probabilities"
    assert [record[key] for record in found] == [pytest.approx(record[key], abs=1e-6) for record in expected]


def test_an_untrained_model_cannot_predict():
    with pytest.raises(UserError, match="no weights yet"):
        lightning_text.load(HAN())


def test_each_model_embeds_a_text_or_says_that_it_cannot(tmp_path):
    unable = set()
    for name, entry in registry().items():
        model, _, batch = built(name, entry.tasks[-1], tmp_path)
        try:
            vectors = model.embed(batch.text)
        except UserError:
            unable.add(name)
        else:
            torch.testing.assert_close(model.embed(batch.text.select(np.array([7])))[0], vectors[7])
    pairs_only = {name for name, entry in registry().items() if "classification" not in entry.tasks}
    assert unable == pairs_only - {"qa_cnn", "qa_bilstm", "retriever"} | {"majority", "tfidf"}


@pytest.mark.slow
def test_the_page_on_python_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert (names["vectors"].shape, names["run"].result["epochs"], names["scores"].min()) == ((2, 300), 8, 1)
