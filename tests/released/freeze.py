"""Record what a release stores, for `tests/released` to hold every later release to.

Run it once for each new format, from the root of that release's checkout: python -m tests.released.freeze FOLDER
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytorch_lightning as pl
import yaml

import lightning_text
from lightning_text.cli.main import main
from lightning_text.models.registry import registry
from tests.support import ONLY_IN_VECTORS, WORDS, fit, small_options, tiny_rows, write_tiny

TRAINED_ON = ["อาหารอร่อยมาก", "บริการ\u200bแย่มาก", "İstanbul çok güzel", "IŞIK ışık İYİ iyi", "Straße ΟΔΟΣ", "很好"]
TEXTS = [
    *(f"{WORDS[4]} {WORDS[9]} {WORDS[20]}. {WORDS[30].upper()} {WORDS[7]}", WORDS[5], "", "xqz jjw vvk"),
    *(" ".join(WORDS * 3), " ".join(ONLY_IN_VECTORS), *TRAINED_ON, "อาหารแย่ ไม่อร่อย", "istanbul ISTANBUL ÇOK GÜZEL"),
]
# Beside each model on its own task: name -> (model, task, model options, data options)
VARIANTS = {
    "textcnn_qa": ("textcnn", "qa", {"variant": "multichannel", "pair_hidden_size": 8}, {}),
    "textcnn_characters": ("textcnn", "multilabel", {}, {"tokenizer": "char", "vectors": None}),
    "gru_cased": ("gru", "classification", {}, {"lowercase": False}),
    "lstm_elmo": ("lstm", "nli", {"elmo": "runs/elmo_pretrain", "pair_hidden_size": 8}, {}),
    "fasttext_subwords": ("fasttext", "multilabel", {"char_ngrams": [2, 3]}, {}),
    "fasttext_tree": ("fasttext", "nli", {"softmax": "hierarchical"}, {}),
    "seq2seq_labels": ("seq2seq_attn", "multilabel", {}, {}),
    "anmm_blended": ("anmm1", "qa", {"query_likelihood": True, "gate": "idf"}, {}),
    "abcnn_paraphrase": ("abcnn3", "paraphrase", {"refit": "logistic"}, {}),
    "abcnn_nli": ("abcnn2", "nli", {}, {}),
    "tfidf_pairs": ("tfidf", "nli", {}, {}),
    "tfidf_multilabel": ("tfidf", "multilabel", {}, {}),
    "bert_qa": ("bert", "qa", {"pooling": "mean"}, {}),
}
NARROWER = {"hidden_size": 4, "filters": 4}
SWEEP = ["sweep", "--config", "sweeps/fasttext.yaml", "--model.buckets", "200", "--model.ngrams", "2"]
SWEEP += ["--model.embedding_dim", "4", "--trainer.max_epochs", "2", "--seeds", "1", "--keep", "1", "--wandb", "false"]
SUITE = {
    "seeds": 2,
    "datasets": {"sample_sentences": {}},
    "models": {"fasttext": {"set": {"model.buckets": 200, "model.embedding_dim": 4}}},
}


class Interrupt(pl.Callback):
    def on_train_epoch_start(self, trainer, model):
        if trainer.current_epoch == 2:
            raise KeyboardInterrupt


def write_data(kind):
    options = write_tiny(kind, Path("data", kind))
    rows = tiny_rows(kind)
    for row, words in zip(rows, TRAINED_ON * 2):
        *_, last_text, _ = row
        row[last_text] += f" {words}"
    for file in Path(options["dataset"]).iterdir():
        file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return options


def arguments(folder, name, kind, options, data):
    entry, small = registry()[name], small_options(name, Path("outside"))
    cls = entry.load()
    small |= {key: value for key, value in NARROWER.items() if key in small and name != "transformer"}
    small |= {"optimizer": "adam", "lr": 0.02} if cls.by_gradient else {}
    small |= {"buckets": 500} if name == "fasttext" else {}
    config = {
        "model": {"class_path": entry.class_path, "init_args": small | options},
        "data": write_data(kind) | {"batch_size": 4} | data,
        "trainer": {"max_epochs": 4 if cls.by_gradient else 1, "precision": "32-true"},
        "wandb": False,
    }
    return ["--config", json.dumps(config), "--run_dir", folder]


def records(run):
    predictor = lightning_text.load(run)
    return predictor.records(TEXTS, TEXTS[1:] + TEXTS[:1] if predictor.model.schema.pairs else None)


def freeze_runs():
    def own_task(entry):
        home = entry.load().home_task
        return home if home in entry.tasks else entry.tasks[0]

    cases = {name: (name, own_task(entry), {}, {}) for name, entry in registry().items()} | VARIANTS
    expected = {}
    for folder, case in cases.items():
        fit(arguments(f"runs/{folder}", *case))
        expected[folder] = records(f"runs/{folder}")
        if folder not in ("han", "elmo", "tfidf"):  # These few are also resumed.
            Path("runs", folder, "last.ckpt").unlink()
    with contextlib.suppress(SystemExit):
        fit(arguments("unfinished", "bilstm", "classification", {}, {}), [Interrupt()])
    fit(["--ckpt_path", str(shutil.copytree("unfinished", "outside/resumed"))])
    return {"runs": expected, "unfinished": records("unfinished"), "resumed": records("outside/resumed/last.ckpt")}


def freeze_experiments():
    """In their default folders, whose names a later release must arrive at too."""
    Path("experiments").mkdir()
    with contextlib.chdir("experiments"):
        Path("suite.yaml").write_text(yaml.safe_dump(SUITE))
        assert main([*SWEEP, "--trials", "3"]) == 0
        assert main(["benchmark", "--config", "suite.yaml", "--wandb", "false"]) == 0
        for pattern in ("logs", "*.html", "*.lock", ".*lock*"):  # They are made again, and quote this machine.
            for path in list(Path().rglob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        for path in (path for path in Path().rglob("*") if path.suffix in (".json", ".md", ".csv", ".yaml")):
            path.write_text(path.read_text(encoding="utf-8").replace(f"{Path.cwd()}/", ""), encoding="utf-8")


def freeze(folder):
    folder.mkdir(parents=True)
    # Paths stay relative, so that the fixtures name no machine.
    relative = mock.patch("lightning_text.training.building.absolute_if_path", lambda value, key: value)
    with contextlib.chdir(folder), relative:
        expected = {"texts": TEXTS} | freeze_runs()
        freeze_experiments()
        shutil.rmtree("outside")
        rounded = json.loads(json.dumps(expected), parse_float=lambda number: float(str(np.float32(number))))
        Path("expected.json").write_text(json.dumps(rounded, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LT_CACHE_DIR"] = cache
        freeze(Path(sys.argv[1]).absolute())
