import csv
import json
import shutil
import sys
import textwrap

import pytest
import pytorch_lightning as pl
import torch
import yaml

import lightning_text
from lightning_text import HAN, ClassificationDataModule, NLIDataModule, QAMatchingDataModule
from lightning_text.training.building import build
from lightning_text.training.parser import parse
from tests.support import ONLY_IN_VECTORS, QUIET, WORDS, tiny_rows, write_tiny

pytestmark = pytest.mark.slow
CONTRACT = """format model dataset task seed rows val test train_rows_per_s train_seconds predict_rows_per_s parameters
pretrained partial protocol data_fingerprint precision versions hardware"""


def read(run, name="result.json"):
    return json.loads((run / name).read_text())


def test_the_run_folder_is_the_record(finished, lt_run):
    result = read(finished)
    assert set(CONTRACT.split()) <= set(result)
    assert (result["rows"], result["pretrained"]) == ({"train": 12, "val": 12, "test": 12}, ["vectors.txt"])
    curve = list(csv.DictReader((finished / "metrics.csv").read_text().splitlines()))
    assert [row["epoch"] for row in curve] == ["1", "2", "3"]
    assert result["val"]["accuracy"] == max(float(row["val_accuracy"]) for row in curve)
    predictions = [json.loads(line) for line in (finished / "predictions.jsonl").read_text().splitlines()]
    assert [row["target"] for row in predictions] == [row["label"] for row in tiny_rows("classification")]
    assert sum(row["label"] == row["target"] for row in predictions) / 12 == result["test"]["accuracy"]
    for command, split in (("validate", "val"), ("test", "test")):
        code, out, _ = lt_run(command, "--ckpt_path", finished)
        assert (code, json.loads(out)) == (0, pytest.approx(result[split]))


def test_the_saved_config_repeats_the_run(finished, lt_run, tmp_path):
    assert yaml.safe_load((finished / "config.yaml").read_text())["trainer"]["precision"] in ("32-true", "bf16-mixed")
    code, out, _ = lt_run("fit", "--config", finished / "config.yaml", "--run_dir", tmp_path / "again")
    assert (code, json.loads(out)["test"]) == (0, read(finished)["test"])


def test_the_best_epoch_is_kept_and_patience_stops_training(tiny_args, lt_run, tmp_path):
    run = tmp_path / "run"
    assert lt_run("fit", *tiny_args(), "--run_dir", run, "--trainer.max_epochs=60", "--patience=4")[0] == 0
    result = read(run)
    assert result["best_epoch"] <= result["epochs"] <= result["best_epoch"] + 4 < 60
    assert torch.load(run / "best.ckpt", weights_only=True)["epoch"] + 1 == result["best_epoch"]
    code, _, err = lt_run("fit", "--ckpt_path", run)
    assert (code, "Nothing was trained" in err, read(run)["epochs"]) == (0, True, result["epochs"])
    code, _, err = lt_run("fit", "--ckpt_path", run, "--trainer.max_epochs=70")
    assert (code, "stopped early" in err, "Raise --patience" in err) == (2, True, True)
    assert lt_run("fit", "--ckpt_path", run, "--trainer.max_epochs=70", "--patience=5")[0] == 0
    assert read(run)["epochs"] > result["epochs"]


def test_a_word_known_only_from_vectors_keeps_its_vector(finished, tmp_path):
    saved = {name: torch.load(finished / name, weights_only=True) for name in ("best.ckpt", "last.ckpt")}
    assert saved["last.ckpt"]["lightning_text"]["schema"]["extra_vectors"] is None
    texts = [*ONLY_IN_VECTORS, "xqz", "jjw"]
    from_vectors = lightning_text.load(shutil.copy(finished / "last.ckpt", tmp_path)).records(texts)
    (tmp_path / "vectors.txt").unlink()
    assert lightning_text.load(finished / "last.ckpt").records(texts) == from_vectors
    zebra, quartz, unknown, other = (row["probabilities"] for row in lightning_text.load(finished).records(texts))
    # Equal rows of one matrix product can differ in the last bit.
    assert zebra != pytest.approx(quartz, abs=1e-5) and quartz != pytest.approx(unknown, abs=1e-5)
    assert unknown == pytest.approx(other, abs=1e-5)


def test_other_data_is_scored_with_the_runs_labels(finished, lt_run, tmp_path):
    texts = [f"{WORDS[i]} {WORDS[i + 9]}" for i in range(7)]
    (tmp_path / "new.csv").write_text("text,label\n" + "".join(f"{text},red\n" for text in texts))
    code, out, _ = lt_run("test", "--ckpt_path", finished, "--data.dataset", tmp_path / "new.csv")
    assert (code, json.loads(out)["accuracy"]) == (0, lightning_text.load(finished).predict(texts).count("red") / 7)


def test_other_data_is_read_from_the_columns_that_the_run_trained_on(tiny_args, lt_run, tmp_path):
    lines = [f"{row['text']},nothing,{row['label']}" for row in tiny_rows("classification") * 3]
    for name, header in (("first", "topic,text,kind"), ("like", "topic,text,kind"), ("usual", "text,x,label")):
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *lines[: 36 if name == "first" else 12]]))
    columns = ["--data.dataset", tmp_path / "first.csv", "--data.text_column=topic", "--data.label_column=kind"]
    columns += ["--data.val_fraction=0", "--data.test_fraction=0"]  # The labels can only be learnt by heart.
    assert lt_run("fit", *tiny_args(), *columns, "--run_dir", tmp_path / "run")[0] == 0
    like, usual = (
        json.loads(lt_run("test", "--ckpt_path", tmp_path / "run", "--data.dataset", tmp_path / name)[1])
        for name in ("like.csv", "usual.csv")
    )
    assert like == usual
    assert like["accuracy"] > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model.hiden_size=3"], "hiden_size"),
        (["--model.hidden_size=0"], "--model.hidden_size must be a whole number, at least 1"),
        (["--model.dropout=1.5"], "--model.dropout must be at least 0 and below 1"),
        (["--model.class_weights=[1,2]"], "one positive number for each"),
        (["--data.batch_size=-1"], "--data.batch_size must be a whole number, at least 1"),
        (["--data.dataset=imbd"], "imdb"),
        (["--config=configs/nothing.yaml"], "no such file"),
        (["--monitor=map"], "Choose from: accuracy"),
        (["--trainer.precision=12"], "precision"),
        (["--trainer.strategy=ddp_spawn"], "--trainer.strategy ddp"),
    ],
)
def test_a_mistake_exits_2_and_leaves_no_folder(tiny_args, lt_run, tmp_path, arguments, message):
    code, out, err = lt_run("fit", *tiny_args(), "--run_dir", tmp_path / "run", *arguments)
    assert (code, out) == (2, "")
    assert message in err
    assert not (tmp_path / "run").exists()


def test_a_pair_model_refuses_single_texts(lt_run):
    code, _, err = lt_run("fit", "--config=configs/ap_cnn.yaml", "--data.dataset=sample_sentences")
    assert code == 2
    assert "It compares two texts" in err


@pytest.mark.parametrize("option", ["--model.lr=0.5", "--model.hidden_size=7", "--data.lowercase=false"])
def test_scoring_refuses_what_the_checkpoint_fixes(finished, lt_run, option):
    code, _, err = lt_run("test", "--ckpt_path", finished, option)
    assert code == 2
    assert option.split("=")[0].split(".")[1] in err


@pytest.mark.parametrize(
    ("dataset", "module"),
    [
        ("sample_sentences", ClassificationDataModule),
        ("sample_nli", NLIDataModule),
        ("sample_qa", QAMatchingDataModule),
    ],
)
def test_the_data_picks_the_datamodule(dataset, module):
    assert type(build(parse(["--config=configs/han.yaml", f"--data.dataset={dataset}"])).data) is module


def test_a_local_config_wins_over_the_shipped_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse(["--config", "configs/han.yaml"])["data.dataset"] == "sample_documents"
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/han.yaml").write_text("data: {dataset: mine}")
    assert parse(["--config", "configs/han.yaml"])["data.dataset"] == "mine"


def test_lightnings_own_optimizer_flags_work(tiny_args, lt_run, tmp_path):
    flags = ["--optimizer=torch.optim.NAdam", "--lr_scheduler=StepLR", "--lr_scheduler.step_size=1"]
    assert lt_run("fit", *tiny_args(), *flags, "--run_dir", tmp_path / "run")[0] == 0
    (group,) = torch.load(tmp_path / "run/last.ckpt", weights_only=True)["optimizer_states"][0]["param_groups"]
    assert "momentum_decay" in group
    assert group["lr"] == pytest.approx(2e-6)


def test_a_users_class_trains_but_is_imported_from_a_checkpoint_only_if_trusted(lt_run, tmp_path, monkeypatch):
    source = """
        from lightning_text.models import TextModel

        class Bag(TextModel):
            def build_encoder(self):
                return self.embedder.width

            def encode(self, text):
                return self.embedder(text).mean()
    """
    (tmp_path / "my_bag.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    run = tmp_path / "run"
    assert lt_run("fit", "--model=my_bag.Bag", "--trainer.max_epochs=1", "--wandb=false", "--run_dir", run)[0] == 0
    monkeypatch.delitem(sys.modules, "my_bag")
    for command in ("test", "fit"):
        code, _, err = lt_run(command, "--ckpt_path", run)
        assert (code, "--trust true" in err, "my_bag" in sys.modules) == (2, True, False)
    code, out, _ = lt_run("test", "--ckpt_path", run, "--trust=true")
    assert (code, json.loads(out)) == (0, read(run)["test"])


def test_plain_lightning_needs_nothing_else(tmp_path):
    options = write_tiny("classification", tmp_path)
    trainer = pl.Trainer(**QUIET, max_epochs=2, default_root_dir=tmp_path, gradient_clip_val=1, accelerator="cpu")
    model = HAN(hidden_size=8)
    trainer.fit(model, ClassificationDataModule(**options))
    expected = trainer.test(model, ClassificationDataModule(**options), verbose=False)
    path = trainer.checkpoint_callback.best_model_path
    # A DataModule that would make another vocabulary must take the checkpoint's.
    other = options | {"max_vocabulary": 3}
    assert trainer.test(HAN.load_from_checkpoint(path), ClassificationDataModule(**other), verbose=False) == expected
    assert trainer.test(HAN(hidden_size=8), ClassificationDataModule(**other), path, verbose=False) == expected
