"""Hands the same tokenised rows to `peers.py`, and trains our fastText for comparison."""

import json
import subprocess
import tempfile
from pathlib import Path

import torch

from benchmarks.training import Case
from lightning_text.data import TextDataModule
from lightning_text.training import RunConfig, fit

PYTHON = Path(".venv-peers/bin/python")
FASTTEXT = Case("fasttext", "imdb", 256, None, {"max_length": 3000})
_KINDS = {"fasttext": "fasttext", "textcnn": "cnn", "bilstm": "LSTM", "bigru": "GRU"}


def has_peer(case: Case) -> bool:
    package = "fasttext" if case.model == "fasttext" else "flair"
    return case.model in _KINDS and any(PYTHON.parents[1].glob(f"lib/*/site-packages/{package}"))


def export(case: Case, folder: Path) -> None:
    data = TextDataModule(**case.data)
    (folder / "words.txt").write_text("\n".join(data.schema.vocabulary.words), encoding="utf-8")
    for name in ("train", "val"):
        with (folder / f"{name}.txt").open("w", encoding="utf-8") as file:
            split = data.split(name)
            for rows in torch.randperm(len(split), generator=torch.Generator().manual_seed(0)).split(1024):
                batch = split.batch(rows.numpy())
                assert batch.labels is not None
                for label, tokens in zip(batch.labels.tolist(), batch.text.tokens()):
                    file.write(f"__label__{label} {' '.join(tokens).lower()}\n")


def peer(case: Case, folder: Path, seconds: int) -> dict[str, float]:
    argv = [PYTHON, Path(__file__).with_name("peers.py"), _KINDS[case.model], folder, torch.get_num_threads()]
    out = subprocess.run(list(map(str, [*argv, case.batch_size, seconds])), check=True, stdout=subprocess.PIPE).stdout
    return json.loads(out.splitlines()[-1])


def our_fasttext(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        argv = ["--config=configs/fasttext.yaml", "--data.dataset=imdb", "--test=false", f"--seed_everything={seed}"]
        result = fit(RunConfig.typed([*argv, f"--run_dir={folder}"])).result
    return {"rows_per_s": result["train_rows_per_s"], "val_accuracy": result["val"]["accuracy"]}
